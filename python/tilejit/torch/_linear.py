"""Linear layers as functions that return their outputs."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn import functional

from tilejit._native import Call, Error
from tilejit._packed import PackedWeights, buffer_of, check_packed_alike, extents_in, word_of
from tilejit._runtime import DEFAULT
from tilejit._watching import is_watched
from tilejit.torch._activations import FUNCTIONS, Activation
from tilejit.torch._checks import check_one_device
from tilejit.torch._gradients import keep_for_linear, linear_gradients

_MOST_DIMENSIONS = 8
"""Of a tensor that the extension takes."""


class Matrix(NamedTuple):
    """An [N, K] weight and its bias, or else the buffer of the weights that `packed` describes."""

    weight: Tensor
    bias: Tensor | None
    packed: str = ""


def _shape_of_output(x: Tensor, weight: Tensor, packed: str) -> list[int]:
    given = [*x.shape]
    shape: Sequence[int] = (*weight.shape[:-1], *extents_in(packed)) if packed else weight.shape
    if not given or len(shape) != 2 or given[-1] != shape[1]:
        raise Error(
            f"linear: input is {given} and weight is {list(shape)}, "
            "but they must be [..., K] and [N, K]"
        )
    given[-1] = shape[0]
    return given


def epilogue_of(activation: str, bias: Tensor | None, up_bias: Tensor | None) -> str:
    """These are the epilogues that the `transformers` layout warms."""
    if not activation:
        return "" if bias is None else "acc + bias"
    gate = "gate" if bias is None else "gate + gate_bias"
    return f"{activation}({gate}) * {'up' if up_bias is None else '(up + up_bias)'}"


def _multiply(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    up_weight: Tensor | None,
    up_bias: Tensor | None,
    activation: str,
    packed: str = "",
    constant_weights: bool = False,
) -> Tensor:
    """If the weights are the buffers of `PackedWeights`, `packed` is the word that describes them.

    A small model waits for the host, and each of PyTorch's views costs a tenth of a launch. So the
    word "linear" has the extension see a contiguous input as a matrix, and make the output.
    """
    operands: dict[str, object] = {"a": x, "b": weight}
    shape = None
    if not x.is_contiguous() or x.ndim > _MOST_DIMENSIONS or x.numel() == 0:
        shape = _shape_of_output(x, weight, packed)
        if 0 in shape:
            return x.new_empty(shape)
        a = x.reshape(math.prod(shape[:-1]), x.shape[-1])
        operands["a"] = a if a.stride()[-1] == 1 else a.contiguous()
    if up_weight is not None:
        operands.update(b_up=up_weight, gate_bias=bias, up_bias=up_bias)
    elif bias is not None:
        if bias.ndim > 1:
            bias = bias.expand(_shape_of_output(x, weight, packed)).flatten(0, -2)
        operands["bias"] = bias
    epilogue = epilogue_of(activation, bias, up_bias)
    words = ("gemm", epilogue, "linear", packed) if packed else ("gemm", epilogue, "linear")
    try:
        call = Call(operands, (), None)
        DEFAULT._launch(words, call, (0, True, constant_weights))
    except Error:
        _shape_of_output(x, weight, packed)  # Its refusal is in the caller's terms.
        raise
    out: Tensor = call.product
    # Autograd would forbid changing a view in place.
    return out if shape is None else out.resize_(shape)


_operator = torch.library.custom_op(
    "tilejit::linear",
    _multiply,
    mutates_args=(),
    schema="(Tensor x, Tensor weight, Tensor? bias, Tensor? up_weight, Tensor? up_bias, "
    'str activation, str packed="") -> Tensor',
)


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


_operator.register_autograd(linear_gradients, setup_context=keep_for_linear)


class TilejitLinear(torch.autograd.Function):
    """Does for autograd what the operator does, in a quarter of the host's time."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        out = _multiply(*inputs)
        keep_for_linear(ctx, inputs, out)
        return out

    backward = staticmethod(linear_gradients)


def _autocast(tensor: Tensor | None) -> Tensor | None:
    """Lowers what PyTorch's own autocast does."""
    if tensor is None or not tensor.is_floating_point() or tensor.dtype == torch.float64:
        return tensor
    return tensor.to(torch.get_autocast_dtype("cuda"))


def _by_pytorch(
    activation: str, x: Tensor, weight: Tensor, bias: Tensor | None, *up: Any
) -> Tensor:
    out = functional.linear(x, weight, bias)
    return FUNCTIONS[activation](out) * functional.linear(x, *up) if activation else out


def call(activation: str, packed: str, *tensors: Any) -> Tensor:
    """The tensors are the input, the weight and bias, and those of up. Some may be None."""
    if forward_ad._current_level >= 0:
        raise Error("linear: tilejit has no forward-mode gradients")
    if torch.is_autocast_enabled():  # CUDA is the default, and naming it triples the time.
        # Autocast promises to compute on f64 in f64, which tilejit has no GEMM for.
        if tensors[0].dtype == torch.float64 and not packed:
            return _by_pytorch(activation, *tensors)
        tensors = tuple(_autocast(tensor) for tensor in tensors)
    multiply: Any = _multiply
    if is_watched(torch, tensors):
        multiply = _operator
    elif torch.is_grad_enabled():
        multiply = _operator if tensors[1].is_meta else TilejitLinear.apply
    out: Tensor = multiply(*tensors, activation, packed)
    return out


def product(
    x: Tensor,
    matrix: Matrix,
    up: Matrix | None = None,
    activation: str = "",
    *,
    constant_weights: bool,
) -> Tensor:
    """The promise may be made only for a call that is not watched, cast or differentiated."""
    up_weight, up_bias = up[:2] if up else (None, None)
    tensors = (x, matrix.weight, matrix.bias, up_weight, up_bias)
    if constant_weights:
        return _multiply(*tensors, activation, matrix.packed, constant_weights)
    return call(activation, matrix.packed, *tensors)


def linear(input: Tensor, weight: Tensor | PackedWeights, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, for bf16 and f16 tensors on a GPU, or weights from `pack`."""
    if isinstance(weight, PackedWeights):
        return call("", word_of(weight), input, weight.buffer, bias, None, None)
    if weight.dim() == 1:
        return call("", "", input, weight.unsqueeze(0), bias, None, None).squeeze(-1)
    return call("", "", input, weight, bias, None, None)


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
    if activation not in FUNCTIONS:
        raise Error(f"activation is {activation!r}, but must be silu, gelu, gelu_tanh or relu")
    packed = word_of(gate_weight)
    if packed or word_of(up_weight):
        check_packed_alike("gated_linear", gate_weight=gate_weight, up_weight=up_weight)
    gate, up = buffer_of(gate_weight), buffer_of(up_weight)
    return call(activation, packed, input, gate, gate_bias, up, up_bias)
