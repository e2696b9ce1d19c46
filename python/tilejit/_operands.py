"""What a call's operands may be, and which of them each op writes."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias


class _HasDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...


class View(NamedTuple):
    """A tensor's bits as another dtype of the same size, for a framework that lacks that dtype.

    View(cupy_bytes, "e4m3")
    """

    tensor: _HasDLPack
    dtype: str


Tensor: TypeAlias = _HasDLPack | View
Operand: TypeAlias = Tensor | complex

OUTPUTS: dict[str, tuple[str, ...]] = {
    "gemm": ("out", "out_scales", "workspace"),
    "copy": ("dst",),
    "fill": ("out",),
    "scan": ("out", "workspace"),
    "sort": ("out_keys", "out_values", "starts", "workspace"),
    "quantize": ("out", "scales"),
    "moe": ("out", "workspace"),
    "norm": ("out", "residual", "residual_out", "scales"),
    "rope": ("q", "k", "k_cache", "v_cache"),
    "attention": ("out", "workspace"),
    "route": ("expert_ids", "router_weights"),
    "pack": ("out",),
    "unpack": ("out",),
}

_GEMM_INPUTS = ("a", "b", "b_up", "a_scales", "b_scales", "b_up_scales", "offsets", "counts")


def writes_of(problem: Mapping[str, Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The operands that the problem's calls are known to write, and all that they may write."""
    if problem["op"] != "custom":
        return OUTPUTS[problem["op"]], OUTPUTS[problem["op"]]
    kinds = {each["name"]: each["kind"] for each in problem.get("parameters", ())}
    return (
        tuple(name for name, kind in kinds.items() if kind == "tma_store"),
        tuple(name for name, kind in kinds.items() if kind not in ("scalar", "tma_load")),
    )


def only_read(op: str, operands: Mapping[str, object]) -> tuple[str, ...]:
    """Those of the op's outputs that this call does not write after all."""
    return ("residual",) if op == "norm" and operands.get("residual_out") is not None else ()


def may_be_the_output(op: str, name: str) -> bool:
    """Whether the op works in place if this input is the very tensor that it writes."""
    return op in ("scan", "norm") or (op == "gemm" and name not in _GEMM_INPUTS)
