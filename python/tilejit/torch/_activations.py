"""The activations that tilejit fuses, as epilogues spell them and as PyTorch computes them."""

import functools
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

CLAMPED_SWIGLU = "(clamp(up, -7, 7) + 1) * min(gate, 7) * sigmoid(1.702 * min(gate, 7))"
SQUARED_RELU = "relu(up) * relu(up)"


def _gated(name: str, gate: Tensor, up: Tensor) -> Tensor:
    return FUNCTIONS[name](gate) * up


def _ungated(name: str, up: Tensor) -> Tensor:
    return FUNCTIONS[name](up)


def _clamped_swiglu(gate: Tensor, up: Tensor) -> Tensor:
    low = gate.clamp(max=7)
    return (up.clamp(-7, 7) + 1) * low * torch.sigmoid(1.702 * low)


OF_EXPERTS: dict[str, Callable[..., Tensor]] = {
    **{f"{name}(gate) * up": functools.partial(_gated, name) for name in FUNCTIONS},
    **{f"{name}(up)": functools.partial(_ungated, name) for name in FUNCTIONS},
    CLAMPED_SWIGLU: _clamped_swiglu,
    SQUARED_RELU: lambda up: functional.relu(up).square(),
}
"""Each takes the products that its text names."""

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
