"""Weights of 4 or 8 bits, in the layout that the kernels read."""

from __future__ import annotations

import copy
from typing import Any, NoReturn, TypeAlias

from tilejit import _native
from tilejit._native import Error
from tilejit._operands import Tensor


class PackedWeights:
    """What `pack` returns: a matrix [N, K], or a stack of them, to multiply by.

    The layout may change with any release, so this is no storage format, and cannot be pickled.
    The constructor wraps the u8 `buffer` that a plan of the op "pack" wrote.
    """

    def __init__(self, buffer: Any, format: str, dtype: object, n: int, k: int) -> None:
        self.buffer = buffer
        """[bytes], or [G, bytes] for a stack."""
        self.format = format
        """Such as "int4_g128"."""
        self.dtype = _native.dtype_named(str(dtype))
        """That of the activations: "bf16" or "f16"."""
        self.n = n
        self.k = k
        # A compiler takes text for a constant, but may make symbols of numbers.
        self._word = f"packed={format} {self.dtype} {n} {k}"

    @property
    def shape(self) -> tuple[int, ...]:
        """[N, K], or [G, N, K] for a stack."""
        return (*self.buffer.shape[:-1], self.n, self.k)

    def __getitem__(self, index: int | slice) -> PackedWeights:
        """Some of a stack's matrices, which share its memory."""
        if len(self.shape) != 3:
            raise Error(f"{self} is one matrix, but only a stack can be indexed")
        return PackedWeights(self.buffer[index], self.format, self.dtype, self.n, self.k)

    def __repr__(self) -> str:
        return f"PackedWeights({self.format}, {self.dtype}, n={self.n}, k={self.k})"

    def __copy__(self) -> PackedWeights:
        return PackedWeights(self.buffer, self.format, self.dtype, self.n, self.k)

    def __deepcopy__(self, memo: dict[int, Any]) -> PackedWeights:
        buffer = copy.deepcopy(self.buffer, memo)
        return PackedWeights(buffer, self.format, self.dtype, self.n, self.k)

    def __reduce__(self) -> NoReturn:
        raise Error(
            "packed weights cannot be pickled or saved, since their layout may change with any "
            "release; keep the checkpoint's tensors, and pack them when they are loaded"
        )


Weights: TypeAlias = Tensor | PackedWeights


def extents_in(word: str) -> tuple[int, int]:
    """N and K, from the word by which packed weights describe themselves."""
    *_, n, k = word.split()
    return int(n), int(k)


def weights_of(buffer: Any, word: str) -> Any:
    """Undoes `buffer_of` and `word_of`."""
    if buffer is None or not word:
        return buffer
    format, dtype, n, k = word.removeprefix("packed=").split()
    return PackedWeights(buffer, format, dtype, int(n), int(k))


def buffer_of(weights: Any) -> Any:
    """The operand that stands for weights, whether or not they are packed."""
    return weights.buffer if isinstance(weights, PackedWeights) else weights


def word_of(weights: object) -> str:
    """It is empty for weights that are not packed."""
    return weights._word if isinstance(weights, PackedWeights) else ""


def check_packed_alike(op: str, **weights: object) -> None:
    """Refuses weights that differ in their packing or extents. Those that are None are skipped."""
    given = [(name, each) for name, each in weights.items() if each is not None]
    for name, each in given[1:]:
        if word_of(each) != word_of(given[0][1]):
            raise Error(
                f"{op}: {given[0][0]} is {described(given[0][1])} and {name} is "
                f"{described(each)}, but they must be packed alike"
            )


def described(weights: object) -> str:
    """For a message."""
    return repr(weights) if isinstance(weights, PackedWeights) else "not packed"
