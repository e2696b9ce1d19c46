"""`generate`, compilers, CUDA graphs and `device_map`, with plain and with packed layers."""

import pytest
import torch
from accelerate import cpu_offload, dispatch_model
from families import (
    DEVICE,
    assert_as_accurate,
    load_stock,
    logits_of,
    needs_gpu,
    save_quantised,
    tiny,
    tokens,
)
from formats import FORMATS
from transformers import CompileConfig

from tilejit.torch import accelerate, from_pretrained, restore

GPU = 0 if DEVICE == "cuda" else "cpu"
KINDS = ["gpt-oss", "gpt2", "phi", "qwen3-moe in int4"]


@pytest.fixture
def models(request, tmp_path):
    """A model of tilejit's, and PyTorch's of the same weights in bf16 and f32."""
    family, is_quantised, _ = request.param.partition(" in int4")
    if not is_quantised:
        return accelerate(tiny(family), strict=True), tiny(family), tiny(family, torch.float32)
    stored, plain = save_quantised(tmp_path, family, FORMATS["ct-int4"])
    fast = from_pretrained(stored, device_map=DEVICE, strict=True)
    return fast, load_stock(plain, torch.bfloat16), load_stock(plain, torch.float32)


@pytest.mark.parametrize("models", KINDS, indirect=True)
def test_generate_calls_tilejit_at_every_step(models, launches):
    fast, stock, exact = models
    logits_of(fast)
    once, steps = list(launches), {"max_new_tokens": 8, "min_new_tokens": 8}
    made = fast.generate(tokens(), **steps, output_logits=True, return_dict_in_generate=True)
    assert launches == 9 * once
    others = (model(made.sequences).logits[:, -9:-1] for model in (stock, exact))
    assert_as_accurate(torch.stack(made.logits, 1), *others)


@pytest.mark.parametrize("models", KINDS, indirect=True)
def test_a_model_compiles_whole_and_makes_the_same_launches(models, launches):
    fast, stock, exact = models
    logits_of(fast)
    once = list(launches)
    compiled = torch.compile(fast, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_as_accurate(compiled(tokens()).logits, logits_of(stock), logits_of(exact))
    assert launches == 2 * once


@pytest.mark.parametrize("models", ["qwen3-moe in int4"], indirect=True)
def test_generate_compiles_its_steps_with_inductor(models):
    """With a GPU, Transformers then captures them in CUDA graphs."""
    fast, stock, exact = models
    config = CompileConfig(fullgraph=True)
    config._compile_all_devices = True
    made = fast.generate(
        tokens(),
        max_new_tokens=8,
        min_new_tokens=8,
        cache_implementation="static",
        compile_config=config,
        output_logits=True,
        return_dict_in_generate=True,
    )
    assert hasattr(fast, "_compiled_call")
    others = (model(made.sequences).logits[:, -9:-1] for model in (stock, exact))
    assert_as_accurate(torch.stack(made.logits, 1), *others)


@needs_gpu
@pytest.mark.parametrize("models", ["gpt-oss", "qwen3-moe in int4"], indirect=True)
def test_a_cuda_graph_serves_other_tokens(models):
    fast, ids = models[0], tokens()
    # Transformers would wait for the GPU to make a mask of its own.
    mask = torch.ones(ids.shape[1], ids.shape[1], device=DEVICE, dtype=fast.dtype).tril().log()

    def run():
        return fast(ids, attention_mask=mask.expand(len(ids), 1, -1, -1), use_cache=False).logits

    first, graph = run(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = run()
    ids.copy_(ids.flip(1))
    graph.replay()
    assert torch.equal(logits, run())
    assert not torch.equal(logits, first)


@pytest.mark.parametrize("device_map", ["auto", "hooked", "head on disk"])
def test_a_quantised_model_follows_a_device_map(device_map, tmp_path, launches):
    stored, _ = save_quantised(tmp_path, "qwen3-moe", FORMATS["ct-int4"])
    whole = from_pretrained(stored, device_map=DEVICE)
    launches.clear()
    right, once = logits_of(whole), list(launches)
    if device_map == "hooked":
        fast = dispatch_model(whole, {"model": GPU, "lm_head": GPU}, force_hooks=True)
    else:
        placed = "auto" if device_map == "auto" else {"model": GPU, "lm_head": "disk"}
        fast = from_pretrained(stored, device_map=placed, offload_folder=tmp_path / "offloaded")
    launches.clear()
    assert torch.equal(fast(tokens()).logits, right)
    assert launches == once


@pytest.mark.parametrize("family", ["gpt-oss", "gpt2", "phi"])
def test_an_offloaded_model_is_accelerated_and_restored(family, launches):
    fast = accelerate(cpu_offload(tiny(family), torch.device(DEVICE)), strict=True)
    stock, exact = logits_of(tiny(family)), logits_of(tiny(family, torch.float32))
    assert_as_accurate(fast(tokens()).logits, stock, exact)
    assert ("moe" if family == "gpt-oss" else "gemm") in launches
    launches.clear()
    assert torch.equal(restore(fast)(tokens()).logits, stock)
    assert launches == []
