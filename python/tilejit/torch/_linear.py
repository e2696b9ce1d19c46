"""Linear layers as functions that return their outputs."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any, Literal

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn import functional

from tilejit._native import Call, Error
from tilejit._packed import PackedWeights, buffer_of, check_packed_alike, extents_in, word_of
from tilejit._runtime import DEFAULT
from tilejit._watching import is_watched
from tilejit.torch._checks import NO_GRADIENTS, check_one_device

Activation = Literal["silu", "gelu", "gelu_tanh", "relu"]

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "relu": functional.relu,
}
_CHOICES = (0, True, False)


def _shape_of_output(x: Tensor, weight: Tensor, packed: str) -> tuple[int, ...]:
    shape: Sequence[int] = (*weight.shape[:-1], *extents_in(packed)) if packed else weight.shape
    if x.dim() == 0 or len(shape) != 2 or x.shape[-1] != shape[1]:
        raise Error(
            f"linear: input is {list(x.shape)} and weight is {list(shape)}, "
            "but they must be [..., K] and [N, K]"
        )
    return (*x.shape[:-1], shape[0])


def _multiply(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    up_weight: Tensor | None,
    up_bias: Tensor | None,
    activation: str,
    packed: str = "",
) -> Tensor:
    """The epilogues here are those that the `transformers` layout warms.

    If the weights are the buffers of `PackedWeights`, `packed` is the word that describes them.
    """
    shape = _shape_of_output(x, weight, packed)
    out = x.new_empty(shape)
    n, k = shape[-1], x.shape[-1]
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
    words = ("gemm", epilogue, packed) if packed else ("gemm", epilogue)
    DEFAULT._launch(words, Call(operands, (), None), _CHOICES)
    return out


_operator = torch.library.custom_op("tilejit::linear", _multiply, mutates_args=())


@_operator.register_fake
def _(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    up_weight: Tensor | None,
    up_bias: Tensor | None,
    activation: str,
    packed: str = "",
) -> Tensor:
    check_one_device("linear", (x, weight, bias, up_weight, up_bias))
    return x.new_empty(_shape_of_output(x, weight, packed))


# It fails only when it is run, since compiling a forward pass also traces the backward one.
@torch.library.custom_op("tilejit::no_gradient", mutates_args=())
def _no_gradient(of_output: Tensor, operand: Tensor) -> Tensor:
    raise Error(NO_GRADIENTS)


@_no_gradient.register_fake
def _(of_output: Tensor, operand: Tensor) -> Tensor:
    return torch.empty_like(operand)


def _keep_operands(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:5])


def _backward(ctx: Any, of_output: Tensor) -> tuple[Tensor | None, ...]:
    operands = zip_longest(ctx.saved_tensors, ctx.needs_input_grad)
    return tuple(_no_gradient(of_output, each) if wanted else None for each, wanted in operands)


_operator.register_autograd(_backward, setup_context=_keep_operands)


def _autocast(tensor: Tensor | None) -> Tensor | None:
    """Lowers what PyTorch's own autocast does."""
    if tensor is None or not tensor.is_floating_point() or tensor.dtype == torch.float64:
        return tensor
    return tensor.to(torch.get_autocast_dtype("cuda"))


def _by_pytorch(
    activation: str, x: Tensor, weight: Tensor, bias: Tensor | None, *up: Any
) -> Tensor:
    out = functional.linear(x, weight, bias)
    return _ACTIVATIONS[activation](out) * functional.linear(x, *up) if activation else out


def _call(activation: str, packed: str, *tensors: Any) -> Tensor:
    if forward_ad._current_level >= 0:
        raise Error(NO_GRADIENTS)
    if torch.is_autocast_enabled("cuda"):
        # Autocast promises to compute on f64 in f64, which tilejit has no GEMM for.
        if tensors[0].dtype == torch.float64 and not packed:
            return _by_pytorch(activation, *tensors)
        tensors = tuple(_autocast(tensor) for tensor in tensors)
    x, weight, bias, up_weight, up_bias = tensors
    multiply = _operator if torch.is_grad_enabled() or is_watched(torch, tensors) else _multiply
    return multiply(x, weight, bias, up_weight, up_bias, activation, packed)


def linear(input: Tensor, weight: Tensor | PackedWeights, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, for bf16 and f16 tensors on a GPU, or weights from `pack`."""
    if isinstance(weight, PackedWeights):
        return _call("", word_of(weight), input, weight.buffer, bias, None, None)
    if weight.dim() == 1:
        return _call("", "", input, weight.unsqueeze(0), bias, None, None).squeeze(-1)
    return _call("", "", input, weight, bias, None, None)


def gated_linear(
    input: Tensor,
    gate_weight: Tensor | PackedWeights,
    up_weight: Tensor | PackedWeights,
    gate_bias: Tensor | None = None,
    up_bias: Tensor | None = None,
    *,
    activation: Activation = "silu",
) -> Tensor:
    """`activation(linear(input, gate_weight, gate_bias)) * linear(input, up_weight, up_bias)`.

    It is one kernel, which rounds once.
    """
    if activation not in _ACTIVATIONS:
        raise Error(f"activation is {activation!r}, but must be silu, gelu, gelu_tanh or relu")
    packed = word_of(gate_weight)
    if packed or word_of(up_weight):
        check_packed_alike("gated_linear", gate_weight=gate_weight, up_weight=up_weight)
    gate, up = buffer_of(gate_weight), buffer_of(up_weight)
    return _call(activation, packed, input, gate, gate_bias, up, up_bias)
