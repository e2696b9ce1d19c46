"""Calls with packed weights, in a framework other than PyTorch."""

import json
import pickle

import pytest
from dlpack import Tensor

import tilejit
from tilejit import Error, PackedWeights, _native


def packed(n, k, *stack, format="mxfp4", dtype="bf16"):
    buffer = Tensor("u8", *stack, _native.packed_bytes(format, dtype, n, k))
    return PackedWeights(buffer, format, dtype, n, k)


def routed(hidden):
    return Tensor("bf16", 3, hidden), Tensor("i32", 3, 2), Tensor("f32", 3, 2)


def test_gemm_takes_its_problem_from_packed_weights(recorded):
    a, out = Tensor("bf16", 5, 128), Tensor("bf16", 5, 40)
    tilejit.gemm(a, packed(40, 128), out, b_up=packed(40, 128), epilogue="silu(gate) * up")
    tilejit.gemm(a, packed(40, 128, 3), out, offsets=Tensor("i32", 4))
    gated, grouped = recorded()
    common = {"n": 40, "k": 128, "dtype": "bf16", "b_format": "mxfp4"}
    assert gated.items() >= (common | {"epilogue": "silu(gate) * up"}).items()
    assert grouped.items() >= (common | {"grouping": "sorted", "groups": 3}).items()


def test_gemm_refuses_tensors_that_the_weights_were_not_packed_for():
    a, out = Tensor("bf16", 5, 128), Tensor("bf16", 5, 40)
    with pytest.raises(Error, match="a is bf16, but b was packed for f16"):
        tilejit.gemm(a, packed(40, 128, dtype="f16"), out)
    with pytest.raises(Error, match="a has a K of 128, but b was packed with one of 96"):
        tilejit.gemm(a, packed(40, 96), out)
    with pytest.raises(Error, match=r"out is .*40"):
        tilejit.gemm(a, packed(39, 128), out)
    with pytest.raises(Error, match="b_up is not packed, but they must be packed alike"):
        tilejit.gemm(a, packed(40, 128), out, b_up=Tensor("bf16", 40, 128), epilogue="gate * up")


def test_moe_takes_packed_experts_biases_and_no_gate(recorded):
    up, down, out = packed(64, 128, 4), packed(128, 64, 4), Tensor("bf16", 3, 128)
    bias = Tensor("bf16", 4, 64)
    biases = {"gate_bias": bias, "up_bias": bias, "down_bias": Tensor("bf16", 4, 128)}
    tilejit.moe(*routed(128), up, up, down, out, **biases)
    tilejit.moe(*routed(128), None, up, down, out, activation="relu(up) * relu(up)")
    biased, ungated = recorded()
    common = {"hidden": 128, "intermediate": 64, "experts": 4, "weight_format": "mxfp4"}
    assert biased.items() >= (common | {"has_biases": True}).items()
    assert ungated.items() >= (common | {"activation": "relu(up) * relu(up)"}).items()
    with pytest.raises(Error, match="N and K exchanged"):
        tilejit.moe(*routed(128), up, up, up, out)


def test_gpt_oss_is_warmed_for_the_call_that_the_manual_gives(recorded, tmp_path):
    config = {
        "model_type": "gpt_oss",
        "quantization_config": {"quant_method": "mxfp4"},
        **dict.fromkeys(("hidden_size", "intermediate_size", "head_dim", "vocab_size"), 64),
        **dict.fromkeys(("num_attention_heads", "num_key_value_heads", "num_experts_per_tok"), 2),
        "num_local_experts": 4,
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    w, out = packed(64, 64, 4), Tensor("bf16", 3, 64)
    biases = dict.fromkeys(("gate_bias", "up_bias", "down_bias"), Tensor("bf16", 4, 64))
    activation = "(clamp(up, -7, 7) + 1) * min(gate, 7) * sigmoid(1.702 * min(gate, 7))"
    tilejit.moe(*routed(64), w, w, w, out, activation=activation, **biases)
    assert recorded()[0] | {"tokens": "1..8192"} in tilejit.Manifest.from_model(tmp_path).problems


def test_moe_takes_a_scale_for_each_row_of_fp8_experts(recorded):
    weights, scales = Tensor("e4m3", 4, 128, 128), Tensor("f32", 4, 128)
    named = dict.fromkeys(("gate_scales", "up_scales", "down_scales"), scales)
    out = Tensor("bf16", 3, 128)
    tilejit.moe(*routed(128), weights, weights, weights, out, scaling="row", **named)
    assert recorded()[0]["scaling"] == "row"


def test_packed_weights_are_not_pickled():
    with pytest.raises(Error, match="layout may change"):
        pickle.dumps(packed(40, 128))


def test_a_model_is_read_with_modelopts_file_beside_it(tmp_path):
    config = {
        "model_type": "llama",
        "dtype": "float16",
        "hidden_size": 256,
        "intermediate_size": 512,
        "num_attention_heads": 2,
        "vocab_size": 640,
    }
    (tmp_path / "config.json").write_text(json.dumps(config))

    def formats(algorithm, **options):
        quantization = {"quant_algo": algorithm, "exclude_modules": ["lm_head"]}
        (tmp_path / "hf_quant_config.json").write_text(json.dumps({"quantization": quantization}))
        problems = tilejit.Manifest.from_model(tmp_path, **options).problems
        return {each.get("b_format", each["dtype"]) for each in problems if each["op"] == "gemm"}

    assert formats("NVFP4") == {"nvfp4", "f16"}
    assert formats("FP8") == {"e4m3", "f16"}
    assert formats("FP8", weight_only=True) == {"e4m3_tensor", "f16"}
