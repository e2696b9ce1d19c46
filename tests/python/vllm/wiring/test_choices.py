"""What is taken, what is left, and what the user is told."""

import copy
import functools

import checkpoints
import pytest
import torch
from checkpoints import HIDDEN
from engine import load
from formats import BY_GROUP, FORMATS, Format, compressed_fp8, compressed_integers, fp8, integers
from vllm.model_executor.layers import linear
from vllm.model_executor.model_loader import get_model
from vllm.model_executor.models.qwen3_moe import Qwen3MoeMLP
from vllm.platforms import current_platform
from vllm.platforms.interface import DeviceCapability

import tilejit.vllm

EXPERTS = "model.layers.1.mlp.experts.routed_experts"
X = torch.randn(3, HIDDEN, generator=torch.Generator().manual_seed(0)).bfloat16()


def test_the_report_and_the_message(tmp_path, logged):
    load(checkpoints.qwen3(tmp_path, FORMATS["ct-int4"]))
    report = tilejit.vllm.report()
    layers = [f"{block}.self_attn.{name}_proj" for block in "01" for name in ("qkv", "o")]
    layers += ["0.mlp.gate_up_proj", "0.mlp.down_proj", "1.mlp.experts.routed_experts"]
    assert report.taken == {f"model.layers.{it}": "int4_g32" for it in layers} | {"lm_head": "bf16"}
    assert report.left == {"model.layers.1.mlp.gate": "it is too narrow to gain"}

    (record,) = logged
    headline, *lines = record.getMessage().splitlines()
    assert record.levelname == "INFO"
    assert headline.startswith("tilejit: layers taken: 8, left to vLLM: 1, activations fused: 1")
    assert lines[0].startswith("  took 7 (int4_g32): model.layers.*.self_attn.qkv_proj, model.")
    assert lines[1:] == [
        "  took 1 (bf16): lm_head",
        "  took 2 (rope): model.layers.*.self_attn",
        "  took 2 (attention): model.layers.*.self_attn.attn",
        "  took 5 (norm): model.layers.*.input_layernorm, "
        "model.layers.*.post_attention_layernorm, model.norm",
        "  left 1 (it is too narrow to gain): model.layers.*.mlp.gate",
    ]


@pytest.mark.parametrize("runner", ["draft", "generate"])  # The second extracts hidden states.
def test_a_draft_is_reported_beside_its_target(runner, tmp_path):
    rank = load(checkpoints.qwen3(tmp_path, FORMATS["bf16"]))
    target = tilejit.vllm.report().taken
    draft = copy.copy(rank.config.model_config)
    draft.runner_type = runner
    with rank.running():
        get_model(vllm_config=rank.config, model_config=draft, prefix="draft")
    assert tilejit.vllm.report().taken == target | {f"draft.{it}": "bf16" for it in target}


@pytest.mark.parametrize("make", [checkpoints.llama, checkpoints.qwen3])
def test_a_tied_head_is_taken(make, tmp_path, launches):
    rank = load(make(tmp_path, FORMATS["bf16"], tie_word_embeddings=True))
    with rank.running() as model:
        logits = model.compute_logits(X)
        table = model.embed_input_ids(torch.arange(checkpoints.VOCABULARY))
    assert len(launches) == 1
    torch.testing.assert_close(logits, (X.float() @ table.float().T).bfloat16())


def test_a_head_in_f32_is_left(tmp_path):
    load(checkpoints.qwen3(tmp_path, FORMATS["bf16"], head_dtype="float32"))
    assert tilejit.vllm.report().left["lm_head"] == "its output is in torch.float32"


def test_a_model_in_f32_is_left(tmp_path):
    load(checkpoints.llama(tmp_path, FORMATS["bf16"]), dtype="float32")
    report = tilejit.vllm.report()
    assert (report.taken, set(report.left.values())) == ({}, {"it is in torch.float32"})


def test_a_format_that_tilejit_lacks_is_left(tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_BATCH_INVARIANT", "1")  # vLLM then needs no GPU to load it.
    make = integers("compressed-tensors", 2, 128)
    load(checkpoints.llama(tmp_path, Format("", make, compressed_integers(2, 128, True))))
    report = tilejit.vllm.report()
    assert report.taken == {"lm_head": "bf16"}
    assert len(report.left) == 4
    assert all("int2_g128" in reason for reason in report.left.values())


def test_experts_with_other_blocks_are_left(tmp_path):
    quantization = compressed_fp8("block", BY_GROUP | {"group_size": 64})
    quantization["config_groups"]["group_0"]["weights"]["block_structure"] = [64, 64]
    quantization["ignore"] += ["re:.*self_attn", r"re:.*layers\.0\.mlp"]
    load(checkpoints.qwen3(tmp_path, Format("", fp8("block"), quantization)), load_format="dummy")
    assert tilejit.vllm.report().left[EXPERTS] == "tilejit has no format for blocks of [64, 64]"


def test_a_method_that_is_not_known_is_left(tmp_path, monkeypatch):
    class Novel(linear.UnquantizedLinearMethod):
        pass

    monkeypatch.setattr(linear, "UnquantizedLinearMethod", Novel)
    load(checkpoints.llama(tmp_path, FORMATS["bf16"]))
    assert set(tilejit.vllm.report().left.values()) == {
        "tilejit does not read the weights of Novel"
    }


@pytest.mark.parametrize(("format", "taken"), [("bf16", set()), ("ct-int4", {"int4_g32"})])
def test_other_gpus_give_up_only_packed_linear_layers(tmp_path, monkeypatch, format, taken):
    ampere = classmethod(lambda cls, device_id=0: DeviceCapability(8, 0))
    monkeypatch.setattr(type(current_platform), "get_device_capability", ampere)
    load(checkpoints.llama(tmp_path, FORMATS[format]))
    report = tilejit.vllm.report()
    assert (set(report.taken.values()), report.others) == (taken, {})
    assert set(report.left.values()) == {"on this GPU, only linear layers with packed weights gain"}
    assert not (taken and any(name.endswith("_proj") for name in report.left))


def test_an_fp8_cache_is_left_unless_bits_must_not_vary(tmp_path):
    load(checkpoints.llama(tmp_path, FORMATS["bf16"]), kv_cache_dtype="fp8")
    assert set(tilejit.vllm.report().left.values()) == {"it would not gain with an e4m3 cache"}


def test_offloaded_weights_are_left(tmp_path):
    load(checkpoints.llama(tmp_path, FORMATS["bf16"]), cpu_offload_gb=1)
    report = tilejit.vllm.report()
    assert (report.taken, set(report.left.values())) == ({}, {"weights are offloaded"})


def test_lora_has_the_gate_and_up_apart_and_keeps_the_experts(tmp_path, launches):
    with load(checkpoints.qwen3(tmp_path, FORMATS["bf16"]), enable_lora=True).running() as model:
        model.model.layers[0].mlp(X)
    assert [problem.get("epilogue") for problem, _, _ in launches] == [None, None]
    assert "LoRA" in tilejit.vllm.report().left[EXPERTS]


def doubling(mlp, x):
    return mlp.down_proj(mlp.act_fn(2 * mlp.gate_up_proj(x)[0]))[0]


def calling_an_operator(mlp, x):
    return torch.ops.aten.neg.default(mlp.down_proj(mlp.act_fn(mlp.gate_up_proj(x)[0]))[0])


def adding_its_own_bias(mlp, x):
    out, bias = mlp.down_proj(mlp.act_fn(mlp.gate_up_proj(x)[0]))
    return out if bias is None else out + bias


@pytest.mark.parametrize("forward", [doubling, calling_an_operator, adding_its_own_bias])
def test_an_mlp_that_does_more_is_not_fused(forward, tmp_path, launches, monkeypatch):
    monkeypatch.setattr(Qwen3MoeMLP, "forward", forward)
    if forward is adding_its_own_bias:
        skipping = functools.partial(linear.RowParallelLinear, skip_bias_add=True)
        monkeypatch.setattr(f"{Qwen3MoeMLP.__module__}.RowParallelLinear", skipping)
    with load(checkpoints.qwen3(tmp_path, FORMATS["bf16"])).running() as model:
        model.model.layers[0].mlp(X)
    assert [problem.get("epilogue") for problem, _, _ in launches] == [None, None]


def test_gelu_is_fused(tmp_path, launches):
    checkpoint = checkpoints.llama(
        tmp_path, FORMATS["bf16"], 0, False, hidden_act="gelu_pytorch_tanh"
    )
    with load(checkpoint).running() as model:
        model.model.layers[0].mlp(X)
    assert [problem.get("epilogue") for problem, _, _ in launches] == ["gelu_tanh(gate) * up", None]


@pytest.mark.parametrize("name", ["gptq-int4", "awq", "ct-nvfp4"])
def test_only_the_packed_weights_are_kept(name, tmp_path):
    model = load(checkpoints.qwen3(tmp_path, FORMATS[name])).model
    for module, kept in (
        ("model.layers.0.mlp.gate_up_proj", {"weight"}),
        (EXPERTS, {"packed_gate", "packed_up", "packed_down"}),
    ):
        parameters = model.get_submodule(module).named_parameters()
        assert {key for key, it in parameters if it.nbytes > 64 and "bias" not in key} == kept


@pytest.mark.parametrize("name", ["gptq-int4", "fp8-block", "fp8-static", "modelopt-nvfp4"])
def test_dummy_weights_load(name, tmp_path):
    load(checkpoints.qwen3(tmp_path, FORMATS[name]), load_format="dummy")
    assert tilejit.vllm.report().taken[EXPERTS] == FORMATS[name].reported
