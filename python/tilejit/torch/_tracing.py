"""Puts any tilejit call into a compiled graph, as one operator that writes its outputs."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.types import Number

from tilejit import Error, _runtime

_OUTPUTS = frozenset(
    ("out", "dst", "out_scales", "scales", "out_keys", "out_values", "starts", "workspace")
)

_SCHEMA = (
    "(str handle, str[] words, str[] names, Tensor[] inputs, Tensor(a!)[] outputs, "
    "Scalar[] numbers, int[] order, int sm_budget, bool overlap, bool constant_weights) -> ()"
)


@torch.library.custom_op("tilejit::launch", mutates_args=["outputs"], schema=_SCHEMA)
def _launch(
    handle: str,
    words: Sequence[str],
    names: Sequence[str],
    inputs: Sequence[torch.Tensor],
    outputs: Sequence[torch.Tensor],
    numbers: Sequence[Number],
    order: Sequence[int],
    sm_budget: int,
    overlap: bool,
    constant_weights: bool,
) -> None:
    """`order` says which of the three lists has each name's operand."""
    lists = (iter(inputs), iter(outputs), iter(numbers))
    operands = {name: next(lists[which]) for name, which in zip(names, order, strict=True)}
    _runtime.launch_traced(handle, words, operands, (sm_budget, overlap, constant_weights))


class _Tracer:
    def is_tracing(self) -> bool:
        return bool(torch.compiler.is_compiling())

    def record(
        self,
        handle: str,
        words: Sequence[str],
        operands: dict[str, Any],
        choices: tuple[int, bool, bool],
    ) -> None:
        names, order = [], []
        lists: tuple[list[Any], ...] = ([], [], [])
        for name, value in operands.items():
            if value is None:
                continue
            which = 2
            if isinstance(value, torch.Tensor):
                if value.requires_grad and torch.is_grad_enabled():
                    raise Error(f"{name} requires a gradient; use torch.no_grad()")
                # A user's kernel may write any of its tensors.
                which = 1 if name in _OUTPUTS or words[0] == "custom" else 0
            names.append(name)
            order.append(which)
            lists[which].append(value)
        _launch(handle, list(words), names, *lists, order, *choices)


def install() -> None:
    """From here on, tilejit's calls look out for tracing."""
    _runtime.tracer = _Tracer()
