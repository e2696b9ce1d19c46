"""Linear layers as functions that return their outputs."""

from typing import Any, Literal

import torch
from torch import Tensor
from torch.autograd import forward_ad

from tilejit._native import Call, Error
from tilejit._runtime import DEFAULT

Activation = Literal["silu", "gelu", "gelu_tanh", "relu"]

_NO_GRADIENTS = "tilejit is for inference, and has no gradients; use torch.no_grad()"
_PLAIN_TYPES = (Tensor, torch.nn.Parameter, type(None))
_CHOICES = (0, True, False)


def _shape_of_output(x: Tensor, weight: Tensor) -> tuple[int, ...]:
    if x.dim() == 0 or weight.dim() != 2 or x.shape[-1] != weight.shape[1]:
        raise Error(
            f"linear: input is {list(x.shape)} and weight is {list(weight.shape)}, "
            "but they must be [..., K] and [N, K]"
        )
    return (*x.shape[:-1], weight.shape[0])


def _multiply(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    up_weight: Tensor | None,
    up_bias: Tensor | None,
    activation: str,
) -> Tensor:
    """The epilogues here are those that the `transformers` layout warms."""
    out = x.new_empty(_shape_of_output(x, weight))
    n, k = weight.shape
    m = out.numel() // max(n, 1)
    if m == 0:
        return out
    a, product = (x, out) if x.dim() == 2 else (x.reshape(m, k), out.view(m, n))
    if a.stride(1) != 1:
        a = a.contiguous()
    operands: dict[str, object] = {"a": a, "b": weight, "out": product}
    epilogue = ""
    if up_weight is not None:
        operands["b_up"] = up_weight
        gate, up = "gate", "up"
        if bias is not None:
            gate, operands["gate_bias"] = "gate + gate_bias", bias
        if up_bias is not None:
            up, operands["up_bias"] = "(up + up_bias)", up_bias
        epilogue = f"{activation}({gate}) * {up}"
    elif bias is not None:
        epilogue = "acc + bias"
        operands["bias"] = bias if bias.dim() <= 1 else bias.expand(out.shape).reshape(m, n)
    DEFAULT._launch(("gemm", epilogue), Call(operands, None), _CHOICES)
    return out


_operator = torch.library.custom_op("tilejit::linear", _multiply, mutates_args=())


@_operator.register_fake
def _(x: Tensor, weight: Tensor, *_: object) -> Tensor:
    return x.new_empty(_shape_of_output(x, weight))


# It fails only when it is run, since compiling a forward pass also traces the backward one.
@torch.library.custom_op("tilejit::no_gradient", mutates_args=())
def _no_gradient(of_output: Tensor, operand: Tensor) -> Tensor:
    raise Error(_NO_GRADIENTS)


@_no_gradient.register_fake
def _(of_output: Tensor, operand: Tensor) -> Tensor:
    return torch.empty_like(operand)


def _keep_operands(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:-1])


def _backward(ctx: Any, of_output: Tensor) -> tuple[Tensor | None, ...]:
    operands = (*ctx.saved_tensors, None)
    return tuple(None if each is None else _no_gradient(of_output, each) for each in operands)


_operator.register_autograd(_backward, setup_context=_keep_operands)


def _call(activation: str, *tensors: Any) -> Tensor:
    if forward_ad._current_level >= 0:
        raise Error(_NO_GRADIENTS)
    if torch.is_autocast_enabled("cuda"):
        dtype = torch.get_autocast_dtype("cuda")
        tensors = tuple(tensor if tensor is None else tensor.to(dtype) for tensor in tensors)
    x, weight, bias, up_weight, up_bias = tensors
    # The dispatcher costs more than the launch, so it is left out where nothing needs it.
    is_plain = (
        not torch.compiler.is_compiling()
        and not torch.is_grad_enabled()
        and type(x) in _PLAIN_TYPES
        and type(weight) in _PLAIN_TYPES
    )
    multiply = _multiply if is_plain else _operator
    return multiply(x, weight, bias, up_weight, up_bias, activation)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, for bf16 and f16 tensors on a GPU."""
    if weight.dim() == 1:
        return _call("", input, weight.unsqueeze(0), bias, None, None).squeeze(-1)
    return _call("", input, weight, bias, None, None)


def gated_linear(
    input: Tensor,
    gate_weight: Tensor,
    up_weight: Tensor,
    gate_bias: Tensor | None = None,
    up_bias: Tensor | None = None,
    *,
    activation: Activation = "silu",
) -> Tensor:
    """`activation(linear(input, gate_weight, gate_bias)) * linear(input, up_weight, up_bias)`.

    It is one kernel, which rounds once.
    """
    if activation not in ("silu", "gelu", "gelu_tanh", "relu"):
        raise Error(f"activation is {activation!r}, but must be silu, gelu, gelu_tanh or relu")
    return _call(activation, input, gate_weight, gate_bias, up_weight, up_bias)
