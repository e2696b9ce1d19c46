"""Which calls of these parts tilejit computes, and what the layers of one pass share."""

import functools
import logging
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn

from tilejit._native import Error
from tilejit._runtime import Runtime, default_runtime
from tilejit._watching import is_watched
from tilejit.torch import _checks

Value = TypeVar("Value")
Problem = dict[str, Any]

_LOG = logging.getLogger("tilejit")


@functools.lru_cache(64)
def _load(runtime: Runtime, device: int | None, keys: tuple[tuple[str, Any], ...]) -> bool:
    """A manifest from before these ops existed lacks them, and must still be enough to serve."""
    try:
        runtime.plan(dict(keys)).prepare(device=device)
    except Error as error:
        if error.code not in ("not_cached", "unavailable"):
            raise
        _LOG.warning("%s is left to PyTorch: %s", dict(keys)["op"], error)
        return False
    return True


@torch.compiler.assume_constant_result
def _has_kernels(device: int | None, keys: tuple[tuple[str, Any], ...]) -> bool:
    return _load(default_runtime(), device, keys)


@torch.compiler.assume_constant_result
def _is_exporting() -> bool:
    """Dynamo takes `is_exporting` for true whenever it traces it, so it must call it instead."""
    return bool(getattr(torch.compiler, "is_exporting", bool)())


def _is_inference(x: Tensor, dtype: torch.dtype) -> bool:
    """The ops have no gradients, and take no part in autocast, `vmap`, tracing or exporting."""
    return (
        not torch.is_grad_enabled()
        and _checks.is_on_gpu(x)
        and x.dtype == dtype
        and dtype in _checks.DTYPES
        and x.numel() > 0
        and not _is_exporting()
        and not torch.is_autocast_enabled()
        and torch.autograd.forward_ad._current_level < 0
        and (
            torch.compiler.is_compiling()
            or not (torch._C._is_tracing() or torch._C._are_functorch_transforms_active())
        )
    )


def computes(module: nn.Module, problem: Problem, x: Tensor, dtype: torch.dtype) -> bool:
    """Whether tilejit does this problem, which lacks its dtype, for a module of that dtype."""
    if module.training or not _is_inference(x, dtype):
        return False
    keys = (*problem.items(), ("dtype", _checks.DTYPES[dtype]))
    return bool(_has_kernels(x.device.index, keys))


def is_recorded(x: Tensor) -> bool:
    """Whether a graph is being made, so that the host cannot read a tensor's values."""
    return is_watched(torch, (x,)) or (x.is_cuda and torch.cuda.is_current_stream_capturing())


class PerPass(threading.local):
    """Values that every layer would work out alike, kept until a pass starts again."""

    def __init__(self) -> None:
        self._layer = 0
        self._values: dict[Hashable, Any] = {}

    def get(
        self, module: nn.Module, source: Tensor | None, key: Hashable, make: Callable[[], Value]
    ) -> Value:
        """A module asks once in each pass. The value is that of this very `source`, and key."""
        layer = getattr(module, "layer_idx", None) or 0
        if layer <= self._layer:
            self._values = {}
        self._layer = layer
        known, value = self._values.get((id(source), key), (None, None))
        if known is None or known() is not source:
            known, value = (lambda: None) if source is None else weakref.ref(source), make()
            self._values[id(source), key] = known, value
        return cast("Value", value)
