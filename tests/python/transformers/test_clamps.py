"""Experts that clamp their products, with limits so low that the clamps decide the result."""

import functools
import json

import pytest
import torch
from families import DEVICE, HIDDEN, assert_as_accurate
from transformers.models.deepseek_v4 import modeling_deepseek_v4 as deepseek
from transformers.models.gpt_oss import modeling_gpt_oss as gpt_oss
from transformers.models.step3p7 import modeling_step3p7 as step

import tilejit
from tilejit.torch import accelerate

LIMIT, EXPERTS, TOKENS = 0.75, 4, 32
SIZES = {"hidden_size": HIDDEN, "intermediate_size": 256, "moe_intermediate_size": 256}
SIZES |= {"num_local_experts": EXPERTS, "n_routed_experts": EXPERTS}


def clamped_gpt_oss(config):
    experts = gpt_oss.GptOssExperts(config)
    experts.limit = LIMIT
    return experts


def clamped_after_silu(config):
    """Step's own experts do not use Transformers' interface, so others borrow their formula."""
    experts = deepseek.DeepseekV4Experts(config)
    experts.limit = LIMIT
    experts._apply_gate = functools.partial(step.Step3p7Experts._apply_gate, experts)
    return experts


# The class of each config, the keys that state the limit, and how to make the experts.
KINDS = {
    "deepseek-v4": (deepseek.DeepseekV4Config, {"swiglu_limit": LIMIT}, deepseek.DeepseekV4Experts),
    "step": (deepseek.DeepseekV4Config, {"swiglu_limits": [LIMIT]}, clamped_after_silu),
    "gpt-oss": (
        gpt_oss.GptOssConfig,
        {"swiglu_limit": LIMIT, "hidden_act": "swigluoai"},
        clamped_gpt_oss,
    ),
}


def experts_of(kind, dtype):
    config_class, keys, make = KINDS[kind]
    experts = make(config_class(**SIZES | keys, experts_implementation="eager"))
    torch.manual_seed(0)
    for parameter in experts.parameters():
        parameter.data = (0.1 * torch.randn(parameter.shape)).bfloat16().to(DEVICE, dtype)
    return experts


@torch.enable_grad()
def output_and_gradient(experts):
    torch.manual_seed(1)
    dtype = experts.down_proj.dtype
    x = torch.randn(TOKENS, HIDDEN).bfloat16().to(DEVICE, dtype).requires_grad_()
    weights, ids = torch.rand(TOKENS, EXPERTS).bfloat16().to(DEVICE, dtype).topk(2)
    out = experts(x, ids, weights)
    out.float().square().sum().backward()
    return out.detach(), x.grad


@pytest.mark.parametrize("kind", KINDS)
def test_they_are_as_accurate_and_are_warmed_from_a_config(kind, called, tmp_path):
    ours = output_and_gradient(accelerate(experts_of(kind, torch.bfloat16), strict=True))
    stock, exact = (
        output_and_gradient(experts_of(kind, it)) for it in (torch.bfloat16, torch.float)
    )
    for each in zip(ours, stock, exact, strict=True):
        assert_as_accurate(*each)

    config = SIZES | KINDS[kind][1] | {"model_type": "novel", "dtype": "bfloat16"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    warmed = tilejit.Manifest.from_model(tmp_path, layout="transformers").problems
    (problem,) = called()
    assert problem["activation"] in [each.get("activation") for each in warmed]
