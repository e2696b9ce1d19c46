"""The activations that tilejit fuses, as epilogues spell them and as PyTorch computes them."""

import functools
import re
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

Activation = Literal["silu", "gelu", "gelu_tanh", "relu"]

FUNCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
}

DERIVATIVES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "silu": torch.ops.aten.silu_backward,
    "gelu": torch.ops.aten.gelu_backward,
    "gelu_tanh": functools.partial(torch.ops.aten.gelu_backward, approximate="tanh"),
    "relu": functools.partial(torch.ops.aten.threshold_backward, threshold=0),
}
"""Each gives the gradient of a function's input, from that of its output and the input."""

SQUARED_RELU = "relu(up) * relu(up)"

# Formulas with a limit, whose text is written by `with_limit`.
CLAMPED_SWIGLU = "(clamp(up, -{0}, {0}) + 1) * min(gate, {0}) * sigmoid(1.702 * min(gate, {0}))"
CLAMP_THEN_SILU = "silu(min(gate, {0})) * clamp(up, -{0}, {0})"
SILU_THEN_CLAMP = "min(silu(gate), {0}) * clamp(up, -{0}, {0})"


def with_limit(formula: str, limit: float) -> str:
    """The number is written as `tilejit warm --model` writes it."""
    return formula.format(repr(float(limit)).removesuffix(".0"))


def _gated(name: str, gate: Tensor, up: Tensor) -> Tensor:
    return FUNCTIONS[name](gate) * up


def _ungated(name: str, up: Tensor) -> Tensor:
    return FUNCTIONS[name](up)


def _clamped_swiglu(limit: float, gate: Tensor, up: Tensor) -> Tensor:
    low = gate.clamp(max=limit)
    return (up.clamp(-limit, limit) + 1) * low * torch.sigmoid(1.702 * low)


def _clamp_then_silu(limit: float, gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate.clamp(max=limit)) * up.clamp(-limit, limit)


def _silu_then_clamp(limit: float, gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate).clamp(max=limit) * up.clamp(-limit, limit)


_UNLIMITED: dict[str, Callable[..., Tensor]] = {
    **{f"{name}(gate) * up": functools.partial(_gated, name) for name in FUNCTIONS},
    **{f"{name}(up)": functools.partial(_ungated, name) for name in FUNCTIONS},
    SQUARED_RELU: lambda up: functional.relu(up).square(),
}
_LIMITED = {
    CLAMPED_SWIGLU: _clamped_swiglu,
    CLAMP_THEN_SILU: _clamp_then_silu,
    SILU_THEN_CLAMP: _silu_then_clamp,
}


def functions_of_experts(limit: float | None) -> dict[str, Callable[..., Tensor]]:
    """Those with this limit, or with none, by text. Each takes the products that it names."""
    if limit is None:
        return _UNLIMITED
    return {with_limit(text, limit): functools.partial(it, limit) for text, it in _LIMITED.items()}


def function_of_experts(text: str) -> Callable[..., Tensor]:
    clamp = re.search(r"clamp\(up, -([^,]+),", text)
    return functions_of_experts(float(clamp[1]) if clamp else None)[text]


# By the names of PyTorch's and Transformers' classes.
_CLASSES: dict[str, Activation] = {
    "SiLU": "silu",
    "SiLUActivation": "silu",
    "GELUActivation": "gelu",
    "GELUTanh": "gelu_tanh",
    "PytorchGELUTanh": "gelu_tanh",
    "NewGELUActivation": "gelu_tanh",
    "ReLU": "relu",
}


def activation_of(module: nn.Module) -> Activation | None:
    """The function that a module computes, if it is one of these."""
    if type(module) is nn.GELU:
        return "gelu_tanh" if module.approximate == "tanh" else "gelu"
    return _CLASSES.get(type(module).__name__)
