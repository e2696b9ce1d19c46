"""With gradients on, the forward pass is tilejit's and the backward pass is PyTorch's."""

from unittest import mock

import pytest
import torch
from families import (
    DEVICE,
    assert_as_accurate,
    load_stock,
    logits_of,
    save_quantised,
    tiny,
    tokens,
)
from formats import FORMATS

from tilejit.torch import accelerate, from_pretrained

# Every token goes to every expert, or rounding could change which of them get a gradient.
DENSE = {"num_experts_per_tok": 4}


@torch.enable_grad()
def gradients_of(model, run=None):
    (model if run is None else run)(tokens(), labels=tokens(), use_cache=False).loss.backward()
    return {name: it.grad for name, it in model.named_parameters() if it.grad is not None}


def assert_gradients_as_accurate(ours, stock, exact):
    """By the mean of the parameters' errors, so that a small one counts as much as any."""

    def error(gradients):
        errors = [(gradients[name] - it).norm() / it.norm() for name, it in exact.items()]
        return torch.stack(errors).mean()

    assert ours.keys() == exact.keys()
    assert error(ours) <= 1.25 * error(stock)


@pytest.mark.parametrize("family", ["phi", "gpt2", "qwen3-moe", "gpt-oss", "nemotron"])
def test_gradients_are_as_accurate_as_pytorchs(family, launches):
    fast = accelerate(tiny(family, **DENSE), strict=True)
    with torch.enable_grad():
        right, forward = logits_of(fast), list(launches)
    # With the norms and attention left to PyTorch, the rest has the same bits without gradients.
    with mock.patch("tilejit.torch._decoder._inference._is_inference", return_value=False):
        assert torch.equal(logits_of(fast), right)
    launches.clear()
    ours = gradients_of(fast)
    assert launches == forward
    stock, exact = (gradients_of(tiny(family, it, **DENSE)) for it in (torch.bfloat16, torch.float))
    assert_gradients_as_accurate(ours, stock, exact)


def test_an_expert_gets_the_gradients_of_its_own_tokens():
    x = torch.randn(32, 256, device=DEVICE).bfloat16()
    weights, ids = torch.rand(32, 3, device=DEVICE).bfloat16().topk(2)

    @torch.enable_grad()
    def gradients(model):
        experts = model.model.layers[0].mlp.experts
        own_x, own_weights = (it.to(model.dtype).clone().requires_grad_() for it in (x, weights))
        experts(own_x, ids, own_weights).float().square().sum().backward()
        assert not experts.down_proj.grad[3].any()
        named = {"x": own_x, "weights": own_weights, **dict(experts.named_parameters())}
        return {name: it.grad for name, it in named.items()}

    models = accelerate(tiny("gpt-oss")), tiny("gpt-oss"), tiny("gpt-oss", torch.float32)
    assert_gradients_as_accurate(*map(gradients, models))


def test_a_compiled_or_checkpointed_model_has_the_same_gradients():
    plain, compiled, checkpointed = (accelerate(tiny("qwen3-moe", **DENSE)) for _ in range(3))
    checkpointed.train().gradient_checkpointing_enable()
    stock, exact = (
        gradients_of(tiny("qwen3-moe", it, **DENSE)) for it in (torch.bfloat16, torch.float32)
    )
    run = torch.compile(compiled, fullgraph=True, backend="aot_eager")
    for ours in (gradients_of(plain), gradients_of(compiled, run), gradients_of(checkpointed)):
        assert_gradients_as_accurate(ours, stock, exact)


@torch.enable_grad()
def test_an_optimiser_trains_experts_that_were_laid_out_again():
    fast = accelerate(tiny("gpt-oss"), strict=True).train().requires_grad_(False)
    experts = fast.model.layers[1].mlp.experts.requires_grad_()
    optimiser, losses = torch.optim.AdamW(experts.parameters(), 1e-2), []
    for _ in range(4):
        losses.append(fast(tokens(), labels=tokens()).loss)
        losses[-1].backward()
        optimiser.step()
        optimiser.zero_grad()
    assert losses[-1] < losses[0] / 2
    assert experts.gate_up_proj.mT.is_contiguous()


def test_gradients_pass_through_quantised_layers(tmp_path):
    stored, plain = save_quantised(tmp_path, "qwen3-moe", FORMATS["ct-int4"], **DENSE)
    ours = gradients_of(from_pretrained(stored, device_map=DEVICE))
    stock, exact = (gradients_of(load_stock(plain, it)) for it in (torch.bfloat16, torch.float32))
    assert "model.embed_tokens.weight" in ours
    assert_gradients_as_accurate(ours, stock, {name: exact[name] for name in ours})


def test_lora_wraps_quantised_layers(tmp_path):
    peft = pytest.importorskip("peft")
    stored, plain = save_quantised(tmp_path, "llama", FORMATS["ct-int4"])
    models = [from_pretrained(stored, device_map=DEVICE)]
    models += [load_stock(plain, dtype) for dtype in (torch.bfloat16, torch.float32)]
    for model in models:
        torch.manual_seed(0)
        targets = ["k_proj", "up_proj"]
        model.add_adapter(peft.LoraConfig(target_modules=targets, init_lora_weights=False))
    assert_as_accurate(*map(logits_of, models))
    assert_gradients_as_accurate(*map(gradients_of, models))
