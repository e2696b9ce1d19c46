"""Layouts, swizzles, tile distributions and tensor maps. None of it needs a GPU.

A `Layout` or a `Distribution` may stand in the spec of a user's own kernel.
"""

from __future__ import annotations

import ast
import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from tilejit import _native
from tilejit._problems import to_json

__all__ = [
    "Distribution",
    "Layout",
    "SharedAccess",
    "Slice",
    "Swizzle",
    "coalesce",
    "complement",
    "composition",
    "left_inverse",
    "logical_divide",
    "logical_product",
    "right_inverse",
    "why_tensor_map_refused",
]

IntTuple: TypeAlias = "int | Sequence[IntTuple]"


def _text_of(value: IntTuple) -> str:
    return to_json(value).replace("[", "(").replace("]", ")")


def _tuple_of(text: str) -> IntTuple:
    value: IntTuple = ast.literal_eval(text.replace(")", ",)"))
    return value


class Layout:
    """A function from coordinates to offsets, written `shape:stride` as in CuTe.

    Layout((4, 8), (8, 1)) == Layout("(4,8):(8,1)")

    With no strides it is packed, first mode fastest.
    """

    def __init__(self, shape: IntTuple | str, stride: IntTuple | None = None) -> None:
        text = shape if isinstance(shape, str) else _text_of(shape)
        self._native = _native.Layout.parse(
            text if stride is None else f"{text}:{_text_of(stride)}"
        )

    @property
    def shape(self) -> IntTuple:
        """An integer or nested tuples of them."""
        return _tuple_of(str(self).partition(":")[0])

    @property
    def stride(self) -> IntTuple:
        """Nested like the shape."""
        return _tuple_of(str(self).partition(":")[2])

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return self._native.size()

    @property
    def cosize(self) -> int:
        """One more than the largest offset."""
        return self._native.cosize()

    def __call__(self, *coordinate: IntTuple) -> int:
        """The offset of a coordinate. An integer may stand for any nested part of it."""
        return self._native.index(_text_of(coordinate[0] if len(coordinate) == 1 else coordinate))

    def __str__(self) -> str:
        return self._native.text()

    def __repr__(self) -> str:
        return f"Layout({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


def coalesce(layout: Layout) -> Layout:
    """The flat layout with the fewest modes that gives the same offsets."""
    return Layout(_native.coalesce(layout._native).text())


def composition(a: Layout, b: Layout) -> Layout:
    """The layout `r` with `r(i) == a(b(i))`, nested like `b`."""
    return Layout(_native.composition(a._native, b._native).text())


def complement(layout: Layout, size: int = 1) -> Layout:
    """The ascending layout that fills the gaps of `layout`, and repeats it to cover `size`."""
    return Layout(_native.complement(layout._native, size).text())


def right_inverse(layout: Layout) -> Layout:
    """A layout `r` with `layout(r(i)) == i`, for as long a run of offsets from 0 as there is."""
    return Layout(_native.right_inverse(layout._native).text())


def left_inverse(layout: Layout) -> Layout:
    """A layout `r` with `r(layout(i)) == i`."""
    return Layout(_native.left_inverse(layout._native).text())


def logical_divide(a: Layout, b: Layout) -> Layout:
    """`a` cut into tiles: mode 0 runs through the tile `b`, and mode 1 from tile to tile."""
    return Layout(_native.logical_divide(a._native, b._native).text())


def logical_product(a: Layout, b: Layout) -> Layout:
    """`a` repeated: mode 0 is `a`, and mode 1 runs through its copies, laid out as `b`."""
    return Layout(_native.logical_product(a._native, b._native).text())


@dataclasses.dataclass(frozen=True)
class Swizzle:
    """XORs the `bits` bits at `base + shift` of an offset onto those at `base`.

    `f"{swizzle} o {layout}"` is the text of a swizzled layout.
    """

    bits: int
    base: int
    shift: int

    def __post_init__(self) -> None:
        self(0)  # Refuses bad fields.

    def __call__(self, offset: int) -> int:
        """Where that offset goes."""
        return _native.swizzle(self.bits, self.base, self.shift, offset)

    def __str__(self) -> str:
        return f"Sw<{self.bits},{self.base},{self.shift}>"


@dataclasses.dataclass(frozen=True)
class Slice:
    """Each thread's share of a part of a tile."""

    distribution: Distribution
    slots: list[int]
    """For each slot of the slice, the slot that it came from."""
    window: list[bool]
    """For each dimension, whether the slice holds exactly the elements asked for."""


@dataclasses.dataclass(frozen=True)
class SharedAccess:
    """How threads move a register tile to or from shared memory."""

    vector: int
    """Elements in one load or store."""
    bank_conflicts: int
    """How many times longer than the best case the slowest access takes."""


class Distribution(Mapping[str, Any]):
    """Says which element of a tile sits in which slot of which thread.

    It takes the keys of a JSON spec, and is itself the mapping of its `r`, `h`, `p` and `y`:

        Distribution(h=[[2, 8], [4, 2]], p=[[[1, 1], [2, 0]]], y=[[1, 0], [2, 1]])
        Distribution(coalesced=[64, 64], threads=128, vector=8)
        Distribution(mma="accumulator")
        Distribution(wgmma_accumulator=128, warpgroups=2)
    """

    def __init__(self, **spec: Any) -> None:
        self._native = _native.Distribution.from_json(to_json(spec))
        self._encoding: dict[str, Any] = json.loads(self._native.json())

    @property
    def extents(self) -> tuple[int, ...]:
        """Of the tile."""
        return tuple(self._native.extents())

    @property
    def threads(self) -> int:
        """How many hold the tile."""
        return self._native.threads()

    @property
    def slots(self) -> int:
        """How many elements each thread holds."""
        return self._native.slots()

    def coordinate(self, thread: int, slot: int) -> tuple[int, ...]:
        """The element that this slot of this thread holds."""
        return tuple(self._native.coordinate(thread, slot))

    def layout(self, strides: Sequence[int]) -> Layout:
        """From (thread, slot) to the element's offset in a tile with these strides."""
        return Layout(self._native.layout(strides).text())

    def slice(self, begin: Sequence[int], end: Sequence[int]) -> Slice:
        """Keeps each thread's share of [begin, end). An end of -1 means the whole extent."""
        part, slots, window = self._native.slice(begin, end)
        return Slice(Distribution(**json.loads(part.json())), slots, window)

    def shared_access(self, shared: Layout | str, dtype: str) -> SharedAccess:
        """How the tile moves to or from a shared tile with this layout, which may be swizzled."""
        return SharedAccess(*self._native.shared_access(str(shared), str(dtype)))

    def __getitem__(self, key: str) -> Any:
        return self._encoding[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._encoding)

    def __len__(self) -> int:
        return len(self._encoding)

    def __repr__(self) -> str:
        return f"Distribution({', '.join(f'{key}={value}' for key, value in self.items())})"


def why_tensor_map_refused(arguments: Mapping[str, Any]) -> str | None:
    """Why the driver would refuse a map, given as `tilejit tensormap check` reads it, or None."""
    return _native.why_map_refused(to_json(arguments))
