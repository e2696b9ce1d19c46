"""Any tilejit call as one PyTorch operator, which writes its outputs.

A graph holds only tensors, numbers and strings, and the operator's arguments say all that another
process needs to make the same call. Saved graphs depend on their meaning, so it must not change.
"""

import numbers
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from tilejit._native import Error
from tilejit._operands import View, may_be_the_output
from tilejit._runtime import Choices, Launcher, launch_directly, launcher_named
from tilejit.torch._checks import check_one_device

# Each of `operands` is "kind:detail:name". These are the kinds:
#   input, output   the next of that list; the detail is a View's dtype
#   integer         the next three integers, which are its digits in `_BASE`, lowest first
#   real, complex   the next one or two reals
# A list that would be empty is None, since `torch.export.save` cannot write every empty list.
_SCHEMA = (
    "(str launcher, str[] words, str[]? operands, Tensor[]? inputs, Tensor(a!)[] outputs, "
    "SymInt[]? integers, Scalar[]? reals, SymInt sm_budget, bool overlap, bool constant_weights)"
    " -> ()"
)

# An operand may have 128 bits, and a SymInt only 64. Asking whether a symbolic integer fits would
# put a condition on the graph, so every integer is split.
_BASE = 1 << 48


def _bytes_of(tensor: Tensor) -> range:
    """The addresses that a tensor lies between."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    length = 1 + sum((extent - 1) * stride for extent, stride in steps) if tensor.numel() else 0
    return range(tensor.data_ptr(), tensor.data_ptr() + length * tensor.element_size())


def _apart_from(outputs: Sequence[Tensor], tensor: Tensor, works_in_place: bool) -> Tensor:
    """The input, or a copy of it if the call would overwrite it.

    A compiler takes an operator to read all its inputs before it writes. So it drops the clone in
    `gemm(x.clone(), w, x)`, and passes x twice.
    """
    for output in outputs:
        if tensor.untyped_storage().data_ptr() != output.untyped_storage().data_ptr():
            continue
        if works_in_place and tensor.dtype == output.dtype and tensor.is_set_to(output):
            continue
        read, written = _bytes_of(tensor), _bytes_of(output)
        if max(read.start, written.start) < min(read.stop, written.stop):
            return tensor.clone()
    return tensor


@torch.library.custom_op("tilejit::launch", mutates_args=["outputs"], schema=_SCHEMA)
def _operator(
    launcher: str,
    words: Sequence[str],
    operands: Sequence[str] | None,
    inputs: Sequence[Tensor] | None,
    outputs: Sequence[Tensor],
    integers: Sequence[int] | None,
    reals: Sequence[float] | None,
    sm_budget: int,
    overlap: bool,
    constant_weights: bool,
) -> None:
    next_input, next_output = iter(inputs or ()), iter(outputs)
    next_integer, next_real = iter(integers or ()), iter(reals or ())
    values: dict[str, Any] = {}
    for operand in operands or ():
        kind, detail, name = operand.split(":", 2)
        if kind == "integer":
            values[name] = sum(next(next_integer) * _BASE**place for place in range(3))
        elif kind == "real":
            values[name] = next(next_real)
        elif kind == "complex":
            values[name] = complex(next(next_real), next(next_real))
        else:
            if kind == "output":
                tensor = next(next_output)
            else:
                tensor = _apart_from(outputs, next(next_input), may_be_the_output(words[0], name))
            values[name] = View(tensor, detail) if detail else tensor
    choices = (sm_budget, overlap, constant_weights)
    launch_directly(launcher_named(launcher, words), words, values, None, choices)


@_operator.register_fake
def _(
    launcher: str, words: Sequence[str], operands: Any, inputs: Any, outputs: Any, *_: Any
) -> None:
    check_one_device(words[0], [*(inputs or ()), *outputs])


def _tensor_in(value: Any) -> Any:
    return value.tensor if isinstance(value, View) else value


def _is_number(value: object) -> bool:
    return isinstance(value, (int, float, torch.SymInt, torch.SymFloat, numbers.Complex))


def _why_not_an_operator(operands: dict[str, Any], stream: int | None) -> str | None:
    if stream is not None:
        return "stream is given, but a graph runs in PyTorch's current one"
    for name, value in operands.items():
        if not (value is None or isinstance(_tensor_in(value), Tensor) or _is_number(value)):
            return f"{name} is neither a number nor a PyTorch tensor, so a graph cannot hold it"
    return None


def _is_recording(operands: dict[str, Any]) -> bool:
    return (
        torch.compiler.is_dynamo_compiling()
        or get_proxy_mode() is not None
        or any(isinstance(_tensor_in(value), torch.fx.Proxy) for value in operands.values())
        or any(is_fake(_tensor_in(value)) for value in operands.values())
    )


def _check_no_gradient(name: str, tensor: Tensor) -> None:
    forward_ad: Any = torch.autograd.forward_ad
    if (tensor.requires_grad and torch.is_grad_enabled()) or (
        forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None
    ):
        raise Error(f"{name}: it requires a gradient, but the ops have none; use torch.no_grad()")


def launch_watched(
    launcher: Launcher,
    words: Sequence[str],
    operands: dict[str, Any],
    stream: int | None,
    choices: Choices,
) -> None:
    """Makes a call that PyTorch is watching."""
    jit: Any = torch.jit
    if jit.is_tracing():
        raise Error(f"{words[0]}: torch.jit.trace cannot record this call; use torch.export")
    obstacle = _why_not_an_operator(operands, stream)
    if obstacle is not None:
        if _is_recording(operands):
            raise Error(f"{words[0]}: {obstacle}")
        # The watcher, such as `torch.set_default_device`, keeps no graph that could go wrong.
        launch_directly(launcher, words, operands, stream, choices)
        return

    written = launcher._writes_of_call(words, operands)[1]
    described: list[str] = []
    inputs: list[Tensor] = []
    outputs: list[Tensor] = []
    integers: list[Any] = []
    reals: list[Any] = []
    for name, value in operands.items():
        if value is None:
            continue
        tensor, detail = _tensor_in(value), ""
        if isinstance(tensor, Tensor):
            _check_no_gradient(name, tensor)
            kind = "output" if name in written else "input"
            (outputs if name in written else inputs).append(tensor)
            detail = str(value.dtype) if isinstance(value, View) else ""
        elif isinstance(value, (int, torch.SymInt, numbers.Integral)):
            whole: Any = value if isinstance(value, torch.SymInt) else int(value)
            kind = "integer"
            integers += [whole % _BASE, whole // _BASE % _BASE, whole // _BASE // _BASE]
        elif isinstance(value, (float, torch.SymFloat, numbers.Real)):
            kind = "real"
            reals.append(value if isinstance(value, torch.SymFloat) else float(value))
        else:
            kind = "complex"
            reals += [float(value.real), float(value.imag)]
        described.append(f"{kind}:{detail}:{name}")
    lists = (described or None, inputs or None, outputs, integers or None, reals or None)
    _operator(launcher._name, list(words), *lists, *choices)
