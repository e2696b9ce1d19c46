"""The backward passes of `linear`, `gated_linear` and the experts, against PyTorch's own."""

import pytest
import torch
from machine import DEVICE, integers
from torch.autograd import forward_ad
from torch.nn import functional

import tilejit
from tilejit.torch import gated_linear, linear
from tilejit.torch._activations import DERIVATIVES, FUNCTIONS
from tilejit.torch._moe import moe


def signs(*shape):
    """So few of these are summed that nothing is rounded."""
    return integers(*shape).sign().requires_grad_()


def assert_same_gradients(ours, stock, inputs, is_compiled=False):
    ours = torch.compile(ours, fullgraph=True, backend="aot_eager") if is_compiled else ours
    wanted = [each for each in inputs if each.requires_grad]
    right = stock(*inputs)
    of_output = integers(*right.shape).sign()
    gradients = [torch.autograd.grad(out, wanted, of_output) for out in (ours(*inputs), right)]
    torch.testing.assert_close(*gradients, rtol=0, atol=0)


@pytest.mark.parametrize("tokens", [slice(None), 0, slice(-1, None)], ids=str)
def test_an_output_may_be_changed_in_place(tokens):
    assert_same_gradients(
        lambda x, w: linear(x[:, tokens], w).relu_(),
        lambda x, w: functional.linear(x[:, tokens], w).relu_(),
        (signs(2, 3, 8), signs(16, 8)),
    )


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("leading", [(), (1, 3), (2, 3)])
def test_linear(leading, is_compiled):
    inputs = signs(*leading, 8), signs(16, 8), signs(16)
    assert_same_gradients(linear, functional.linear, inputs, is_compiled)


def test_a_frozen_layer_does_not_keep_its_input():
    x, weight = signs(3, 8), signs(16, 8).detach()
    assert_same_gradients(linear, functional.linear, (x, weight))
    out = linear(x, weight)
    assert out.grad_fn.saved_tensors[0] is None


@pytest.mark.parametrize("is_compiled", [False, True])
def test_gated_linear(is_compiled):
    def stock(x, gate, up, gate_bias, up_bias):
        return functional.linear(x, gate, gate_bias).relu() * functional.linear(x, up, up_bias)

    inputs = signs(2, 3, 8), signs(8, 8), signs(8, 8), signs(8), signs(8).detach()
    assert_same_gradients(
        lambda *it: gated_linear(*it, activation="relu"), stock, inputs, is_compiled
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_activation_has_its_derivative(name):
    x, of_output = torch.randn(64, requires_grad=True), torch.randn(64)
    FUNCTIONS[name](x).backward(of_output)
    assert torch.equal(DERIVATIVES[name](of_output, x), x.grad)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_experts(is_compiled, monkeypatch):
    """The backward pass needs nothing from the forward one, which the mock driver cannot run."""
    monkeypatch.setattr("tilejit._ops.moe", lambda **operands: None)
    ids = torch.tensor([[0, 2], [2, 2], [1, 0]], device=DEVICE)

    def ours(x, weights, gate, up, down):
        routed = {"tokens": x, "expert_ids": ids, "router_weights": weights}
        return moe({**routed, "gate": gate, "up": up, "down": down}, "relu(gate) * up", "")

    def stock(x, weights, gate, up, down):
        column = x[:, None, :, None]
        hidden = (gate[ids] @ column).relu() * (up[ids] @ column)
        return ((down[ids] @ hidden)[..., 0] * weights[..., None]).sum(1)

    inputs = signs(3, 8), signs(3, 2), signs(4, 8, 8), signs(4, 8, 8).detach(), signs(4, 8, 8)
    assert_same_gradients(ours, stock, inputs, is_compiled)


def test_a_forward_mode_gradient_is_an_error():
    x = integers(3, 8)
    with forward_ad.dual_level(), pytest.raises(tilejit.Error, match="no forward-mode"):
        linear(forward_ad.make_dual(x, x), x)
