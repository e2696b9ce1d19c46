"""`accelerate`, `report`, `restore` and `warm`, on each family."""

import copy
import io
import logging

import pytest
import torch
import transformers
from families import (
    DEVICE,
    FAMILIES,
    HIDDEN,
    assert_as_accurate,
    logits_of,
    tiny,
    tokens,
    without_sizes,
)

import tilejit
from tilejit.torch import accelerate, report, restore, warm
from tilejit.torch._warm import manifest_of

WITH_EXPERTS = ["qwen3-moe", "mixtral", "gpt-oss", "deepseek", "nemotron"]
WITH_GATED_MLP = [
    "llama",
    "qwen2",
    "qwen3",
    "gemma",
    "gemma-vision",
    "phi",
    "qwen3-moe",
    "deepseek",
]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_is_as_accurate_and_calls_just_what_is_warmed(family, called):
    stock, fast = tiny(family), accelerate(tiny(family), strict=True)
    assert_as_accurate(logits_of(fast), logits_of(stock), logits_of(tiny(family, torch.float32)))
    assert any(each["op"] == "moe" for each in called()) == (family in WITH_EXPERTS)
    assert any("gate" in each.get("epilogue", "") for each in called()) == (
        family in WITH_GATED_MLP
    )
    logits_of(fast.train())  # It then calls q, k and v apart.
    on_meta = accelerate(tiny(family, device="meta"))
    assert without_sizes(manifest_of(on_meta, 64).problems) == without_sizes(called())


@pytest.mark.parametrize(
    "name",
    [
        "LlamaForCausalLM",
        "Qwen3ForCausalLM",
        "Qwen3MoeForCausalLM",
        "GptOssForCausalLM",
        "Gemma3ForCausalLM",
        "Phi3ForCausalLM",
        "GPT2LMHeadModel",
        "BertModel",
        "ViTModel",
        "WhisperModel",
    ],
)
def test_nearly_all_of_a_full_sized_model_is_taken(name):
    kind = getattr(transformers, name)
    with torch.device("meta"):
        model = kind(kind.config_class()).bfloat16()
    assert report(model).share == 0
    assert report(accelerate(model)).share >= 0.95


def test_the_report_says_what_was_left_and_why(caplog):
    model = tiny("mixtral")
    model.model.layers[0].mlp.experts.act_fn = torch.nn.Mish()
    router = model.model.layers[0].mlp.gate
    router.__class__ = type("OwnRouter", (type(router),), {})
    model.lm_head.float()
    with caplog.at_level(logging.WARNING, "tilejit"):
        made = report(accelerate(model))
    assert made.left == {
        "model.layers.0.mlp.gate": "OwnRouter uses its weights in code of its own",
        "model.layers.0.mlp.experts": "tilejit does not know its activation",
        "lm_head": "it is in torch.float32",
    }
    assert made.taken["model.layers.1.mlp.experts"] == "bf16"
    attention, experts, router, head = 768, 4 * 768, 4, 384  # Rows of 256.
    taken = 2 * attention + experts + router
    assert made.share == pytest.approx(taken / (taken + experts + router + head))
    assert caplog.messages == [str(made)]
    assert "left 1 (it is in torch.float32): lm_head" in str(made)


def test_experts_with_another_formula_are_left():
    model = tiny("gpt-oss")
    model.model.layers[0].mlp.experts.alpha = 1.5
    made = report(accelerate(model))
    assert "model.layers.0.mlp.experts" in made.left
    assert "model.layers.1.mlp.experts" in made.taken


def test_an_mlp_takes_its_input_by_the_models_own_name():
    mlp = accelerate(tiny("phi")).model.layers[0].mlp
    x = torch.randn(3, HIDDEN, device=DEVICE).bfloat16()
    assert torch.equal(mlp(hidden_states=x), mlp(x))


@pytest.mark.parametrize("family", ["gpt-oss", "qwen3-moe", "phi", "gpt2"])
def test_the_weights_stay_and_restore_undoes_everything(family, launches, tmp_path):
    def state(model):
        modules = [(type(module), sorted(vars(module))) for module in model.modules()]
        return modules, [parameter.stride() for parameter in model.parameters()]

    stock, model = tiny(family), tiny(family)
    parameters = list(model.parameters())
    accelerate(accelerate(model)).save_pretrained(tmp_path)
    assert all(old is new for old, new in zip(parameters, model.parameters(), strict=True))
    for each in (model, type(stock).from_pretrained(tmp_path, device_map=DEVICE)):
        torch.testing.assert_close(each.state_dict(), stock.state_dict(), rtol=0, atol=0)
    assert state(restore(model)) == state(stock)
    assert torch.equal(logits_of(model), logits_of(stock))
    assert launches == []


def test_a_model_with_the_same_config_is_not_changed(launches):
    fast = accelerate(tiny("mixtral"))
    logits_of(type(fast)(fast.config).to(DEVICE, torch.bfloat16))
    assert launches == []


@pytest.mark.parametrize("family", ["gpt-oss", "phi", "gpt2"])
def test_copies_and_new_weights_give_the_same(family, launches):
    fast, file = accelerate(tiny(family)), io.BytesIO()
    torch.save(fast, file)
    file.seek(0)
    copies = [copy.deepcopy(fast), torch.load(file, weights_only=False), copy.deepcopy(fast)]
    copies[-1].load_state_dict(tiny(family).state_dict(), assign=True)
    right, once = logits_of(fast), list(launches)
    assert all(torch.equal(logits_of(each), right) for each in copies)
    assert launches == 4 * once


@pytest.mark.parametrize("family", ["gpt-oss", "qwen3-moe", "phi", "gpt2"])
def test_calls_in_f32_go_to_pytorch_unless_they_are_strict(family, launches):
    fast = accelerate(tiny(family)).float()
    torch.testing.assert_close(logits_of(fast), logits_of(tiny(family, torch.float32)))
    assert launches == []
    assert (report(fast).share, report(fast).taken) == (0, {})
    assert "autocast" in report(fast).left["lm_head"]
    accelerate(fast, strict=True)
    with pytest.raises(tilejit.Error, match=r"in torch\.float32, and is strict"):
        logits_of(fast)
    logits_of(fast.bfloat16())
    assert launches


def test_a_model_goes_to_the_cpu_and_back(launches, monkeypatch):
    fast = accelerate(tiny("qwen3-moe"))
    right = logits_of(fast)
    launches.clear()
    with monkeypatch.context() as patch:
        patch.setattr("tilejit.torch._checks.is_on_gpu", lambda tensor: tensor.is_cuda)
        assert torch.equal(logits_of(fast.cpu()), logits_of(tiny("qwen3-moe", device="cpu")))
        assert launches == []
        with pytest.raises(tilejit.Error, match="called on cpu"):
            logits_of(accelerate(fast, strict=True))
    assert torch.equal(logits_of(fast.to(DEVICE)), right)


def test_a_model_that_was_warmed_on_the_meta_device_compiles_nothing(tmp_path):
    cache, manifest = tmp_path / "cache", tmp_path / "manifest.json"
    on_meta, runtime = tiny("qwen3-moe", device="meta"), tilejit.Runtime(cache_dir=cache)
    with pytest.raises(tilejit.Error, match="accelerate it first"):
        warm(on_meta)
    warmed = warm(accelerate(on_meta), max_tokens=2, manifest=manifest, runtime=runtime)
    assert (warmed.failures, warmed.compiled, runtime.counters().loads) == ([], warmed.kernels, 0)

    tilejit.set_default_runtime(tilejit.Runtime(cache_dir=cache, on_miss="fail"))
    fast = accelerate(tiny("qwen3-moe"), strict=True)
    assert warm(fast, max_tokens=2).cached == warmed.kernels
    loads = tilejit.default_runtime().counters().loads
    for length in (1, 2):
        fast(tokens(1, length))
    assert tilejit.default_runtime().counters().loads == loads or DEVICE == "cpu"
    assert tilejit.default_runtime().preload(manifest).missing == []
