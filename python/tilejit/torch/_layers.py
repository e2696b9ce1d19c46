"""The modules that multiply by one matrix."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tilejit._native import packed_bytes
from tilejit._packed import PackedWeights, word_of
from tilejit.torch._checks import DTYPES, is_ours
from tilejit.torch._linear import Matrix, call


class Layer(nn.Module):
    """A module whose output is tilejit's product with one matrix."""

    def matrix(self) -> Matrix:
        raise NotImplementedError


def multiplies(layer: nn.Module, x: Tensor, weight: Tensor) -> bool:
    """Whether tilejit computes this call of a layer that is not packed."""
    is_cast = torch.is_autocast_enabled()
    return is_ours(layer, x, torch.get_autocast_dtype("cuda") if is_cast else weight.dtype)


class Linear(nn.Linear, Layer):
    """What an `nn.Linear` becomes."""

    def matrix(self) -> Matrix:
        return Matrix(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        # A module's attributes cost a tenth of a call. Pruning and the like replace parameters.
        own: dict[str, Any] = self._parameters
        weight = own["weight"] if "weight" in own else self.weight  # noqa: SIM401
        bias = own["bias"] if "bias" in own else self.bias  # noqa: SIM401
        if multiplies(self, input, weight):
            return call("", "", input, weight, bias, None, None)
        return functional.linear(input, weight, bias)


def unfilled(
    format: str, like: Tensor, n: int, k: int, stack: Sequence[int] = ()
) -> tuple[Tensor, str]:
    """A buffer for packed weights, with a plain tensor's device and dtype, and their word."""
    dtype = DTYPES[like.dtype]
    buffer = like.new_empty((*stack, packed_bytes(format, dtype, n, k)), dtype=torch.uint8)
    return buffer, word_of(PackedWeights(buffer, format, dtype, n, k))


class _Weightless(nn.Linear):
    """Is an `nn.Linear`, so that adapters can wrap it.

    Models ask a layer's `weight` for its dtype and device. This one has those, and no elements. It
    is a matrix, which their initialisers need, that no input can be multiplied by.
    """

    def __init__(self, like: Tensor, n: int, k: int) -> None:
        nn.Module.__init__(self)
        self.out_features, self.in_features = n, k
        self.register_buffer("weight", like.new_empty(0, 1), persistent=False)
        self.register_buffer("bias", None, persistent=False)


class PackedLinear(_Weightless, Layer):
    """A quantised layer. Its tensors are in no `state_dict`, as they are no storage format."""

    buffer: Tensor

    def __init__(self, format: str, like: Tensor, n: int, k: int, has_bias: bool) -> None:
        super().__init__(like, n, k)
        buffer, self.packed = unfilled(format, like, n, k)
        self.register_buffer("buffer", buffer, persistent=False)
        self.register_buffer("bias", like.new_empty(n) if has_bias else None, persistent=False)

    def matrix(self) -> Matrix:
        return Matrix(self.buffer, self.bias, self.packed)

    def forward(self, input: Tensor) -> Tensor:
        return call("", self.packed, input, self.buffer, self.bias, None, None)


class PackedHalves(_Weightless):
    """A merged gate and up. A gated GEMM needs each packed by itself."""

    def __init__(self, gate: PackedLinear, up: PackedLinear) -> None:
        super().__init__(gate.weight, 2 * gate.out_features, gate.in_features)
        self.gate, self.up = gate, up

    def forward(self, input: Tensor) -> Tensor:
        return torch.cat([self.gate(input), self.up(input)], -1)


class SharedLinear(PackedLinear):
    """Has the rows of several of a module's layers, which mostly get the same input.

    During a call of that module, it remembers its last product, so that they need one launch.
    """

    def share(self, owner: nn.Module, rows: dict[str, int]) -> None:
        """Takes the place of the owner's layers that have these names and numbers of rows."""
        self.memory: dict[str, Any] = {}
        start = 0
        for name, count in rows.items():
            setattr(owner, name, Part(self, start, count))
            start += count
        owner.register_forward_pre_hook(self._open)
        owner.register_forward_hook(self._close)

    def _open(self, *_: object) -> None:
        self.memory["last"] = (None, None)

    def _close(self, *_: object) -> None:
        self.memory["last"] = None

    def product(self, x: Tensor) -> Tensor:
        last = self.memory.get("last")
        out: Tensor = last[1] if last is not None and last[0] is x else self.forward(x)
        if last is not None:
            self.memory["last"] = (x, out)
        return out


class Part(_Weightless):
    """Some of the rows of a `SharedLinear`."""

    whole: SharedLinear

    def __init__(self, whole: SharedLinear, start: int, n: int) -> None:
        super().__init__(whole.weight, n, whole.in_features)
        object.__setattr__(self, "whole", whole)  # As a submodule, it would have several names.
        if whole.bias is not None:
            self.register_buffer("bias", whole.bias.new_empty(0), persistent=False)
        self.start = start

    def forward(self, input: Tensor) -> Tensor:
        return self.whole.product(input).narrow(-1, self.start, self.out_features).contiguous()
