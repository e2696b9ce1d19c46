"""Tells whether PyTorch must see a call as an operator, without importing PyTorch."""

from collections.abc import Iterable
from typing import Any

from tilejit._operands import View


def is_watched(torch: Any, values: Iterable[object]) -> bool:
    """Whether a compiler, tracer, transform, mode or tensor subclass takes part in this call.

    PyTorch's dispatcher costs more than a launch, so calls go round it if none does.
    """
    if torch.compiler.is_dynamo_compiling():
        return True
    core = torch._C
    if (
        core._len_torch_dispatch_stack()
        or core._is_torch_function_mode_enabled()
        or core._is_tracing()
        or core._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    ):
        return True
    plain = (torch.Tensor, torch.nn.Parameter)
    for value in values:
        if value is None or type(value) in plain:
            continue
        inner = value.tensor if isinstance(value, View) else value
        if hasattr(inner, "__torch_function__") and type(inner) not in plain:
            return True
    return False
