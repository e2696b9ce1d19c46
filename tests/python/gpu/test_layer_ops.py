"""`norm`, `rope`, `attention` and `route`, against PyTorch in float64."""

import sys
from pathlib import Path

import pytest
import torch

import tilejit

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

import layer_references


def normal(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, device="cuda").to(dtype)


def table(*entries):
    return torch.tensor(entries, dtype=torch.int32, device="cuda")


def assert_like_the_reference(op, problem, operands, call, atol=1e-5):
    """Every operand is compared, so one that must not change is checked too."""
    wanted = {name: it.clone() if torch.is_tensor(it) else it for name, it in operands.items()}
    getattr(layer_references, op)(problem, **wanted)
    call(**problem, **operands)
    for name, tensor in operands.items():
        if torch.is_tensor(tensor):
            torch.testing.assert_close(tensor.float(), wanted[name].float(), rtol=2**-7, atol=atol)


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("sums", [{}, {"residual_out"}], ids=str)
def test_norm(sums, is_compiled):
    operands = {name: normal(2, 5, 576) for name in ("in", "out", "residual", *sums)}
    operands |= {"weight": normal(576), "bias": normal(576), "epsilon": 0.5}

    def call(**named):
        tilejit.norm(named.pop("in"), **named)

    call = torch.compile(call, fullgraph=True, backend="aot_eager") if is_compiled else call
    assert_like_the_reference("norm", {"kind": "layer"}, operands, call)


def test_rope():
    q, k, v = normal(3, 8, 64).split([4, 2, 2], 1)
    cos, sin = normal(9, 32, dtype=torch.float32).chunk(2, 1)
    operands = {"q": q, "k": k, "v": v, "cos": cos, "sin": sin, "positions": table(8, 0, 3).long()}
    operands |= {"k_cache": normal(2, 16, 2, 64), "v_cache": normal(2, 16, 2, 64)}
    operands |= {"slots": table(17, -1, 2), "q_weight": normal(64), "k_weight": normal(64)}
    problem = {"pairing": "adjacent", "norm": "gemma"}
    assert_like_the_reference("rope", problem, operands, tilejit.rope)


@pytest.mark.parametrize(
    "settings", [{}, {"causal": False}, {"window": 40, "soft_cap": 2.0}], ids=str
)
def test_attention(settings):
    k_cache, v_cache = normal(90, 2, 16, 256).transpose(1, 2).chunk(2, 3)
    operands = {"q": normal(51, 8, 128), "out": normal(51, 8, 128), "sinks": normal(8)}
    operands |= {"k_cache": k_cache, "v_cache": v_cache, "scale": 0.1}
    operands |= {"lengths": table(700, 130), "starts": table(0, 1, 51)}
    operands["page_table"] = torch.randperm(90, device="cuda").int().view(2, 45)
    # Each weight is rounded to bf16, and few values pass 4.
    assert_like_the_reference("attention", {}, operands | settings, tilejit.attention, atol=2**-7)


def test_route():
    operands = {"logits": normal(7, 60), "bias": normal(60), "renormalize": True, "scale": 2.5}
    operands["expert_ids"] = torch.zeros(7, 4, dtype=torch.int64, device="cuda")
    operands["router_weights"] = normal(7, 4, dtype=torch.float32)
    assert_like_the_reference("route", {"scoring": "sigmoid"}, operands, tilejit.route)
