"""Which of a model's matrices tilejit multiplies by, and why not by the others."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn
from torch._subclasses import FakeTensor

from tilejit._packed import weights_of
from tilejit.torch._checks import DTYPES
from tilejit.torch._decoder._router import Router
from tilejit.torch._decoder._taking import problems_of_part
from tilejit.torch._experts import activation_of_experts, are_experts, experts_in
from tilejit.torch._layers import Layer
from tilejit.torch._linear import Matrix
from tilejit.torch._moe import MATRICES
from tilejit.torch._summary import lines


@dataclasses.dataclass(frozen=True)
class Report:
    """What `accelerate` or `from_pretrained` has made of a model. Printing it gives a summary."""

    share: float
    """How much of the matrices' weights tilejit has, from 0 to 1. Embeddings are not counted."""
    taken: dict[str, str]
    """The format of each module that tilejit computes, such as "bf16" or "int4_g128"."""
    left: dict[str, str]
    """Why each other module that has a matrix is left to PyTorch."""
    others: dict[str, str] = dataclasses.field(default_factory=dict)
    """The ops besides GEMMs that each module calls in inference, such as "norm"."""

    def __str__(self) -> str:
        headline = (
            f"tilejit has {self.share:.1%} of the matrices' weights: modules taken: "
            f"{len(self.taken)}, left to PyTorch: {len(self.left)}"
        )
        taken = [*lines("took", self.taken), *lines("took", self.others)]
        return "\n".join([headline, *taken, *lines("left", self.left)])


def is_conv1d(module: nn.Module) -> bool:
    """Whether it is Transformers' own, which need not be installed."""
    return (type(module).__module__, type(module).__name__) == (
        "transformers.pytorch_utils",
        "Conv1D",
    )


def _own_matrices(module: nn.Module) -> list[Tensor]:
    return [each for each in module.parameters(recurse=False) if each.dim() >= 2]


def why_left(module: nn.Module) -> str | None:
    """Why `accelerate` would not take a module that it has not taken, or None."""
    if type(module) is nn.Linear or is_conv1d(module):
        matrices: list[Any] = [module.weight]
    elif are_experts(module):
        matrices = _own_matrices(module)
    elif isinstance(module, nn.Linear):
        return f"{type(module).__name__} is a subclass of Linear, and may compute anything"
    elif isinstance(module, nn.modules.conv._ConvNd):
        return "it is a convolution"
    else:
        return f"{type(module).__name__} uses its weights in code of its own"
    for matrix in matrices:
        if type(matrix) not in (Tensor, nn.Parameter, FakeTensor):
            return f"its weights are a {type(matrix).__name__}"
        if matrix.dtype not in DTYPES:
            return f"it is in {matrix.dtype}"
    if are_experts(module) and activation_of_experts(module) is None:
        return "tilejit does not know its activation"
    return None


def _taken_matrices(module: nn.Module) -> Iterator[Matrix]:
    if isinstance(module, Layer | Router):
        yield module.matrix()
    elif experts := experts_in(module):
        if experts.packed:
            names = (f"packed_{name}" for name in MATRICES)
            buffers = (getattr(module, name) for name in names if hasattr(module, name))
            yield from (Matrix(buffer, None, experts.packed) for buffer in buffers)
        else:
            yield from (Matrix(each, None) for each in _own_matrices(module) if each.dim() == 3)


def _format_of(matrix: Matrix) -> str:
    if matrix.packed:
        return str(weights_of(matrix.weight, matrix.packed).format)
    return DTYPES[matrix.weight.dtype]


def _why_idle(matrix: Matrix) -> str | None:
    """A layer may have been converted since it was taken."""
    if matrix.packed or matrix.weight.dtype in DTYPES:
        return None
    return f"it is in {matrix.weight.dtype}, so only calls under autocast reach tilejit"


def report(model: nn.Module) -> Report:
    """Describes the model as it is now."""
    taken, left, weights_taken, weights_left = {}, {}, 0, 0
    others = {}
    for name, module in model.named_modules():
        if ops := [problem["op"] for problem in problems_of_part(module)]:
            others[name] = " and ".join(ops)
        matrices = list(_taken_matrices(module))
        idle = _why_idle(matrices[0]) if matrices else None
        if matrices and not idle:
            taken[name] = _format_of(matrices[0])
            shapes = (weights_of(each.weight, each.packed).shape for each in matrices)
            weights_taken += sum(map(math.prod, shapes))
        elif _own_matrices(module) and not isinstance(module, nn.Embedding | nn.EmbeddingBag):
            left[name] = idle or why_left(module) or "it has not been accelerated"
            weights_left += sum(each.numel() for each in _own_matrices(module))
    return Report(weights_taken / max(weights_taken + weights_left, 1), taken, left, others)
