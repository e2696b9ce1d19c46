"""The norms, rotary embedding, attention and routers of an accelerated model."""

import functools
import gc
import logging
import weakref

import pytest
import safetensors.torch
import torch
from accelerate import Accelerator
from families import DEVICE, HIDDEN, assert_as_accurate, logits_of, needs_gpu, tiny, tokens
from transformers import DynamicCache, StaticCache
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS
from transformers.models.llama import modeling_llama

import tilejit
from tilejit.torch import accelerate, report, restore
from tilejit.torch._decoder._norm import GemmaNorm, Norm, kind_of_norm

LIKE_LLAMA = ["llama", "qwen2", "qwen3", "qwen3-moe", "mixtral"]
DECODERS = [*LIKE_LLAMA, "gemma", "gpt-oss"]


def three(family, **keys):
    """tilejit's model, and PyTorch's in bf16 and f32."""
    return (
        accelerate(tiny(family, **keys)),
        tiny(family, **keys),
        tiny(family, torch.float32, **keys),
    )


def padded_mask(sides, length):
    mask = torch.ones(3, length, dtype=torch.long, device=DEVICE)
    mask[1, {"left": slice(5), "right": slice(-5, None), "inner": slice(3, 8)}[sides]] = 0
    return mask


def stepwise(model, ids, cache, chunks):
    """The logits of every token, from calls of these lengths."""
    parts = ids.split(chunks, 1)
    return torch.cat([model(part, past_key_values=cache).logits for part in parts], 1)


@pytest.mark.parametrize("merge_qkv", [False, True])
def test_a_block_promises_constant_weights_after_its_first_norm(merge_qkv, monkeypatch):
    made, launch = [], tilejit.Runtime._launch

    def launch_and_note(runtime, words, call, choices):
        made.append((words[0], choices[2]))
        launch(runtime, words, call, choices)

    fast = accelerate(tiny("qwen3", num_hidden_layers=1), merge_qkv=merge_qkv)
    monkeypatch.setattr(tilejit.Runtime, "_launch", launch_and_note)
    logits_of(fast)
    ops = ["gemm"] * (1 if merge_qkv else 3) + ["rope", "attention", "gemm", "norm", "gemm", "gemm"]
    early = [(op, op != "attention") for op in ops]
    assert made == [("norm", False), *early, ("norm", False), ("gemm", False)]

    # A hook might write weights.
    made.clear()
    fast.model.layers[0].self_attn.o_proj.register_forward_pre_hook(lambda *_: None)
    logits_of(fast)
    assert not any(is_constant for _, is_constant in made)


@pytest.mark.parametrize("family", DECODERS)
@pytest.mark.parametrize("sides", ["left", "right", "inner"])
@pytest.mark.parametrize("length", [12, 40])
def test_padding_is_followed(family, sides, length, launches):
    ids, mask = tokens(3, length), padded_mask(sides, length)
    assert_as_accurate(*(it(ids, attention_mask=mask).logits[mask == 1] for it in three(family)))
    assert ("attention" in launches) == (sides == "left" or length <= 16)


@pytest.mark.parametrize("family", ["mixtral", "gemma", "gpt-oss"])
@pytest.mark.parametrize("chunks", [[40], [20, 1, 2, 17]], ids=str)
def test_a_sliding_window_is_followed(family, chunks, launches):
    ids = tokens(2, 40)
    models = three(family, sliding_window=7)
    assert_as_accurate(
        *(stepwise(it, ids, DynamicCache(config=it.config), chunks) for it in models)
    )
    assert launches.count("attention") == 2 * len(chunks)


@pytest.mark.parametrize("family", LIKE_LLAMA)
def test_a_static_cache_gets_what_a_dynamic_one_does(family):
    fast, ids, chunks = accelerate(tiny(family)), tokens(2, 44), [20, 1, 3, 19, 1]
    static, dynamic = StaticCache(config=fast.config, max_cache_len=50), DynamicCache()
    assert torch.equal(stepwise(fast, ids, static, chunks), stepwise(fast, ids, dynamic, chunks))
    for ours, theirs in zip(static.layers, dynamic.layers, strict=True):
        assert ours.get_seq_length() == 44
        assert torch.equal(ours.keys[:, :, :44], theirs.keys)
        assert torch.equal(ours.values[:, :, :44], theirs.values)


@needs_gpu
@pytest.mark.parametrize("family", DECODERS)
def test_logits_have_the_same_bits_alone_in_a_batch_and_fed_back(family):
    fast, ids = accelerate(tiny(family, sliding_window=4096)), tokens(64, 700)
    steps = {"max_new_tokens": 6, "min_new_tokens": 6, "do_sample": False}
    steps |= {"output_logits": True, "return_dict_in_generate": True}
    alone = fast.generate(ids[5:6, 17:], **steps)
    mask = (torch.arange(700) >= (torch.arange(64)[:, None] * 7 - 18).clamp(min=0)).to(DEVICE)
    together = fast.generate(ids, attention_mask=mask.long(), **steps)
    decoded = torch.cat(alone.logits)
    assert torch.equal(torch.stack(together.logits, 1)[5], decoded)
    assert torch.equal(fast(alone.sequences).logits[0, -7:-1].float(), decoded)


def test_hooks_on_the_parts_change_no_bit_and_see_what_they_would():
    fast, stock = accelerate(tiny("llama")), tiny("llama")
    right, seen = logits_of(fast), []
    for model in (fast, stock):
        layer = model.model.layers[0].self_attn.q_proj
        layer.register_forward_hook(lambda module, inputs, out: seen.append(out))
    assert torch.equal(logits_of(fast), right)
    logits_of(stock)
    torch.testing.assert_close(*seen, atol=0.05, rtol=0.02)
    states = fast(tokens(), output_hidden_states=True)
    assert torch.equal(states.logits, right)
    assert torch.equal(states.hidden_states[0], fast.model.embed_tokens(tokens()))


def test_what_the_ops_cannot_do_goes_to_pytorch(launches):
    fast, stock, exact = three("gpt-oss")
    weights = fast(tokens(), output_attentions=True).attentions
    assert [each.shape for each in weights] == [(2, 2, 16, 16)] * 2

    biased = torch.randn(2, 1, 16, 16, device=DEVICE).bfloat16().float()
    assert_as_accurate(
        *(it(tokens(), attention_mask=biased.to(it.dtype)).logits for it in (fast, stock, exact))
    )
    assert "attention" not in launches

    launches.clear()
    with torch.enable_grad():
        logits_of(fast)
    logits_of(fast.train())
    assert set(launches) == {"gemm", "moe"}


def test_a_cache_with_only_the_gemms_still_serves(tmp_path, called, launches, caplog):
    fast = accelerate(tiny("mixtral"))
    right = logits_of(fast.train())
    runtime = tilejit.Runtime(cache_dir=tmp_path / "old", on_miss="fail")
    assert runtime.warm(called()).failures == []
    tilejit.set_default_runtime(runtime)
    with caplog.at_level(logging.WARNING, "tilejit"):
        assert torch.equal(logits_of(fast.eval()), right)
    left = [message.partition(" is left to PyTorch")[0] for message in caplog.messages]
    assert sorted(left) == ["attention", "norm", "rope", "route"]


def test_the_report_names_each_part():
    others = report(accelerate(tiny("mixtral", num_hidden_layers=1))).others
    assert others == {
        "model.layers.0.self_attn": "rope and attention",
        "model.layers.0.mlp.gate": "route",
        "model.layers.0.input_layernorm": "norm",
        "model.layers.0.post_attention_layernorm": "norm",
        "model.norm": "norm",
    }


def test_a_norm_is_known_by_what_it_computes():
    llama, gemma = tiny("llama").model.norm, tiny("gemma").model.norm

    class CentredRMSNorm(type(llama)):
        def forward(self, x):
            return super().forward(x - x.mean(-1, keepdim=True))

    class LateRMSNorm(type(llama)):
        def forward(self, x):
            return self.weight * x / (x.square().mean(-1, keepdim=True).sqrt() + 1e-6)

    class GpuOnlyRMSNorm(type(llama)):
        def forward(self, x):
            raise ValueError("it needs a GPU")

    others = (kind(HIDDEN) for kind in (CentredRMSNorm, LateRMSNorm, GpuOnlyRMSNorm))
    assert [kind_of_norm(it) for it in (llama, gemma, *others)] == [Norm, GemmaNorm, *[None] * 3]


@pytest.mark.parametrize("family", LIKE_LLAMA)
def test_parameters_move_only_if_asked_to_and_the_bits_stay(family):
    def addresses():
        return [parameter.data_ptr() for parameter in model.parameters()]

    model = tiny(family)
    before = addresses()
    restore(accelerate(model))
    apart = logits_of(accelerate(model))
    assert addresses() == before
    merged = logits_of(accelerate(model, merge_qkv=True))
    assert addresses() != before
    assert torch.equal(merged, apart)


def test_every_saver_keeps_q_k_and_v(tmp_path):
    fast, stock = accelerate(tiny("qwen2"), merge_qkv=True), tiny("qwen2").state_dict()
    Accelerator().save_model(fast, tmp_path)
    safetensors.torch.save_model(fast, tmp_path / "other.safetensors")
    for name in ("model", "other"):
        saved = safetensors.torch.load_file(tmp_path / f"{name}.safetensors", device=DEVICE)
        torch.testing.assert_close(saved, stock, rtol=0, atol=0)


def test_a_model_that_was_accelerated_in_inference_mode_can_be_trained():
    model = tiny("llama")
    with torch.inference_mode():
        accelerate(model, merge_qkv=True)
    with torch.enable_grad():
        logits_of(model).sum().backward()
    assert model.model.layers[0].self_attn.k_proj.weight.grad.any()


def test_another_implementation_of_attention_sees_its_own_name(monkeypatch):
    names, sdpa = [], ALL_ATTENTION_FUNCTIONS["sdpa"]

    def other(module, *arguments, **keywords):
        names.append(module.config._attn_implementation)
        return sdpa(module, *arguments, **keywords)

    monkeypatch.setitem(ALL_ATTENTION_FUNCTIONS, "other", other)
    models = three("llama")
    models[0].config._attn_implementation = "other"
    assert_as_accurate(*map(logits_of, models))
    assert names == ["other"] * 2


def test_attention_that_branches_on_the_implementation_is_left():
    assert "attention" not in report(accelerate(tiny("gpt2"))).others.values()


@pytest.mark.parametrize("patched", ["rotation", "block"])
def test_a_patch_to_transformers_still_runs(patched, monkeypatch):
    stock_forward = modeling_llama.LlamaDecoderLayer.forward

    @functools.wraps(stock_forward)
    def steered(*arguments, **keywords):
        return stock_forward(*arguments, **keywords) + 1

    if patched == "block":
        monkeypatch.setattr(modeling_llama.LlamaDecoderLayer, "forward", steered)
    else:
        monkeypatch.setattr(modeling_llama, "apply_rotary_pos_emb", lambda q, k, *_: (q, k))
    assert_as_accurate(*map(logits_of, three("llama")))


def test_a_projection_may_be_any_module():
    fast = accelerate(tiny("llama"))
    right, attention = logits_of(fast), fast.model.layers[0].self_attn
    attention.o_proj = torch.nn.Sequential(attention.o_proj)
    assert torch.equal(logits_of(fast), right)


def test_a_model_is_exported_for_any_length():
    fast, length = accelerate(tiny("llama", use_cache=False)), torch.export.Dim("n", min=2, max=128)
    program = torch.export.export(fast, (tokens(),), dynamic_shapes=({1: length},))
    ids = tokens(2, 40)
    others = (tiny("llama", it)(ids).logits for it in (torch.bfloat16, torch.float32))
    assert_as_accurate(program.module()(ids).logits, *others)


def test_queries_that_do_not_see_themselves_follow_the_mask():
    mask = torch.ones(40, 40, dtype=torch.bool, device=DEVICE).tril()
    mask[30:, 30:] = False
    logits = (it(tokens(1, 40), attention_mask=mask[None, None]).logits for it in three("llama"))
    assert_as_accurate(*(each[:, 30:] for each in logits))


def test_chunks_may_go_through_one_block_at_a_time():
    fast, ids = accelerate(tiny("llama")), tokens(1, 16)
    cache = StaticCache(config=fast.config, max_cache_len=16)
    cache.early_initialization(1, 1, 128, torch.bfloat16, torch.device(DEVICE))
    places = torch.arange(16, device=DEVICE)
    chunks = list(fast.model.embed_tokens(ids).chunk(2, 1))
    for block in fast.model.layers:
        for index, own in enumerate(places.chunk(2)):
            chunks[index] = block(
                chunks[index],
                attention_mask=(places <= own[:, None])[None, None],
                position_embeddings=fast.model.rotary_emb(chunks[index], own[None]),
                past_key_values=cache,
            )
    assert torch.equal(fast.model.norm(torch.cat(chunks, 1)), fast.model(ids).last_hidden_state)


@pytest.mark.parametrize("name", ["past_key_values", "cache"])
@pytest.mark.parametrize("part", ["layers.0", "layers.0.self_attn"])
def test_a_cache_is_filled_under_either_of_its_names(name, part):
    model, cache = accelerate(tiny("llama")).model, DynamicCache()
    x = model.embed_tokens(tokens(1, 16))
    angles = model.rotary_emb(x, torch.arange(16, device=DEVICE)[None])
    model.get_submodule(part)(x, position_embeddings=angles, attention_mask=None, **{name: cache})
    assert cache.get_seq_length() == 16


def test_a_mask_is_not_kept():
    mask = torch.ones(1, 1, 40, 40, dtype=torch.bool, device=DEVICE).tril()
    accelerate(tiny("llama"))(tokens(1, 40), attention_mask=mask)
    kept = weakref.ref(mask)
    del mask
    gc.collect()
    assert kept() is None
