"""`from_pretrained`, on tiny checkpoints with random layers in each format."""

import dataclasses
import json
import logging

import pytest
import torch
import transformers
from families import (
    DEVICE,
    assert_as_accurate,
    load_stock,
    logits_of,
    save_quantised,
    tiny,
    tokens,
    without_sizes,
)
from formats import FORMATS
from safetensors.torch import load_file, save_file

import tilejit
from tilejit import Error
from tilejit.torch import from_pretrained, report, restore, warm
from tilejit.torch._warm import manifest_of

INT4 = FORMATS["ct-int4"]


def load(folder, **keywords):
    return from_pretrained(folder, **{"device_map": DEVICE} | keywords)


def assert_is_right(fast, plain):
    stock, exact = (logits_of(load_stock(plain, dtype)) for dtype in (fast.dtype, torch.float32))
    assert_as_accurate(logits_of(fast), stock, exact)


@pytest.fixture
def complaints(monkeypatch):
    """What Transformers logs of tensors that are missing or unexpected."""
    records = []
    monkeypatch.setattr(logging.getLogger("transformers.modeling_utils"), "handle", records.append)
    return records


# Phi-3's gate and up are cut apart, Qwen2's q, k and v are joined, and experts are stacked.
@pytest.mark.parametrize(
    ("family", "format"),
    [
        ("phi", "gptq-int4"),
        ("phi", "awq"),
        ("phi", "ct-int4-zp"),
        ("phi", "ct-fp8-channel"),
        ("phi", "fp8-block"),
        ("phi", "fp8-static"),
        ("phi", "modelopt-nvfp4"),
        ("qwen2", "gptq-int4"),
        ("qwen2", "fp8-static"),
        ("mixtral", "awq"),
        ("mixtral", "fp8-static"),
        ("qwen3-moe", "modelopt-nvfp4"),
        ("deepseek", "ct-int4"),
        ("nemotron", "ct-int4"),
        ("gpt2", "gptq-int4"),
        ("gemma-vision", "ct-int4"),
        ("whisper", "ct-int4"),
    ],
)
def test_a_checkpoint_is_as_accurate_as_its_values_are(
    family, format, tmp_path, called, complaints
):
    stored, plain = save_quantised(tmp_path, family, FORMATS[format])
    fast = load(stored, strict=True)
    assert complaints == []
    assert_is_right(fast, plain)
    assert set(report(fast).taken.values()) > {"f16" if fast.dtype == torch.float16 else "bf16"}
    on_meta = load(stored, device_map="meta")
    assert without_sizes(manifest_of(on_meta, 64).problems) == without_sizes(called())


@pytest.mark.parametrize("family", ["llama", "phi"])
def test_a_decoder_block_takes_four_gemms(family, tmp_path, launches):
    stored, plain = save_quantised(tmp_path, family, INT4)
    fast = load(stored)
    launches.clear()
    logits_of(fast)
    assert launches.count("gemm") == 2 * 4 + 1
    assert_is_right(restore(fast), plain)


def test_a_shared_product_is_not_kept_after_the_attention(tmp_path):
    fast = load(save_quantised(tmp_path, "llama", INT4)[0])
    logits_of(fast)
    attention, x = fast.model.layers[0].self_attn, torch.randn(32, 256).to(DEVICE, fast.dtype)
    keys = attention.k_proj(x)
    assert torch.equal(attention.k_proj(x.mul_(2)), 2 * keys)
    attention.k_proj.register_forward_pre_hook(lambda _, inputs: torch.zeros_like(inputs[0]))
    cache = fast(tokens()).past_key_values.layers[0]
    assert not cache.keys.any()
    assert cache.values.any()


def test_a_quantised_head_is_packed_and_a_router_is_unpacked(tmp_path, complaints):
    stored, plain = save_quantised(tmp_path, "mixtral", INT4, r"(lm_head|gate|[qk]_proj)$")
    fast = load(stored)
    assert complaints == []
    assert_is_right(fast, plain)
    assert report(fast).taken["lm_head"] == "int4_g32"
    router = "model.layers.0.mlp.gate"
    assert report(fast).taken[router] == "bf16"
    right = load_stock(plain, fast.dtype).get_submodule(router).weight
    assert torch.equal(fast.get_submodule(router).weight, right)


def test_modelopts_own_file_is_read(tmp_path):
    format = dataclasses.replace(FORMATS["modelopt-nvfp4"], quantization=None)
    stored, plain = save_quantised(tmp_path, "phi", format)
    (stored / "hf_quant_config.json").write_text('{"quantization": {"quant_algo": "NVFP4"}}')
    assert_is_right(load(stored), plain)


def test_shards_and_another_class_of_model(tmp_path):
    stored, _ = save_quantised(tmp_path, "llama", INT4)
    right = load(stored).model(tokens()).last_hidden_state
    tensors = {name: it.clone() for name, it in load_file(stored / "model.safetensors").items()}
    (stored / "model.safetensors").unlink()
    files = {name: f"{place % 2}.safetensors" for place, name in enumerate(tensors)}
    for file in set(files.values()):
        save_file({name: it for name, it in tensors.items() if files[name] == file}, stored / file)
    index = {"metadata": {}, "weight_map": files}
    (stored / "model.safetensors.index.json").write_text(json.dumps(index))
    bare = load(stored, model_class=transformers.AutoModel, use_cache=False)
    assert torch.equal(bare(tokens()).last_hidden_state, right)
    assert not bare.config.use_cache


def test_a_checkpoint_that_is_not_quantised_is_accelerated(tmp_path):
    tiny("gpt2", torch.float32).save_pretrained(tmp_path)
    assert set(report(load(tmp_path)).taken.values()) == {"bf16"}
    assert set(report(load(tmp_path, dtype="float16")).taken.values()) == {"f16"}


def test_warming_on_the_meta_device_covers_loading(tmp_path):
    stored, _ = save_quantised(tmp_path, "mixtral", INT4, r"(_proj|gate|\.w[123])$")
    cache = tmp_path / "cache"
    runtime = tilejit.Runtime(cache_dir=cache)
    assert warm(load(stored, device_map="meta"), max_tokens=1, runtime=runtime).failures == []
    tilejit.set_default_runtime(tilejit.Runtime(cache_dir=cache, on_miss="fail"))
    assert load(stored)(tokens(1, 1)).logits.isfinite().all()


def test_a_packed_model_is_not_saved(tmp_path):
    fast = load(save_quantised(tmp_path, "llama", INT4)[0])
    with pytest.raises(ValueError, match="not serializable"):
        fast.save_pretrained(tmp_path / "again")


@pytest.mark.parametrize(
    ("family", "layers", "keywords", "message"),
    [
        ("llama", "_proj$", {"dtype": torch.float32}, "must be bfloat16 or float16"),
        ("llama", "_proj$", {"intermediate_size": 512}, r"256\], but the model's is \[.*512"),
        ("llama", "_proj$", {"attention_bias": True}, "_proj needs a bias"),
        ("llama", "_proj$", {"architectures": ["Unknown"]}, "give a model_class"),
        ("llama", "_proj$", {"quantization_config": {}}, "does not take quantization_config"),
        ("llama", "_proj$", {"device_map": {"model": "disk", "lm_head": "cpu"}}, "be offloaded"),
        ("llama", "nothing", {}, "but no layer is"),
        ("mixtral", r"[012]\.w[123]$", {}, r"so 3\.gate_proj must be too"),
        ("mixtral", r"\.w[123]$", {"hidden_act": "mish"}, "has an activation of its own"),
    ],
)
def test_what_cannot_be_loaded_is_refused(family, layers, keywords, message, tmp_path):
    stored, _ = save_quantised(tmp_path, family, INT4, layers)
    with pytest.raises(Error, match=message):
        load(stored, **keywords)


def test_codes_are_never_loaded_as_weights(tmp_path):
    stored, _ = save_quantised(tmp_path, "gpt-oss", FORMATS["fp8-static"], "o_proj$")
    tensors = {name: it.clone() for name, it in load_file(stored / "model.safetensors").items()}
    name = "model.layers.0.mlp.experts.down_proj"
    tensors[name] = tensors[name].to(torch.float8_e4m3fn)
    save_file(tensors, stored / "model.safetensors")
    with pytest.raises(Error, match=f"{name} is quantised, but is not the weight of"):
        load(stored)
