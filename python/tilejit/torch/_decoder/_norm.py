"""RMSNorm, which each model has a class of its own for."""

import copy
from typing import Any, Literal

import torch
from torch import Tensor, nn

from tilejit import _layer_ops
from tilejit.torch._classes import Mixin
from tilejit.torch._decoder._inference import Problem, computes

Kind = Literal["rms", "gemma"]

_WIDEST = 24576


def epsilon_of(module: nn.Module) -> Any:
    """Under either name that models have for it."""
    return getattr(module, "variance_epsilon", None) or getattr(module, "eps", None)


class Norm(Mixin):
    """Computes `x / sqrt(mean(x²) + epsilon) * weight`."""

    KIND: Kind = "rms"

    weight: Tensor

    def problem(self) -> Problem:
        return {"op": "norm", "kind": self.KIND}

    def takes(self, x: Tensor) -> bool:
        weight = self.weight
        return x.shape[-1:] == weight.shape and computes(self, self.problem(), x, weight.dtype)

    def normalise(self, x: Tensor, **others: Any) -> Tensor:
        """The others are arguments of `tilejit.norm`."""
        rows = x.reshape(-1, x.shape[-1])
        rows = rows if rows.stride(-1) == 1 else rows.contiguous()
        out = rows.new_empty(rows.shape)
        _layer_ops.norm(rows, out, self.weight, kind=self.KIND, epsilon=epsilon_of(self), **others)
        return out.view(x.shape)

    def forward(self, *arguments: Any, **named: Any) -> Any:
        if len(arguments) == 1 and not named and self.takes(arguments[0]):
            return self.normalise(arguments[0])
        return super().forward(*arguments, **named)


class GemmaNorm(Norm):
    """Multiplies by `1 + weight`."""

    KIND: Kind = "gemma"


def kind_of_norm(module: nn.Module) -> type[Norm] | None:
    """Compares what the module computes with each kind, on weights and inputs of its own."""
    weight, epsilon = module._parameters.get("weight"), epsilon_of(module)
    if (
        not type(module).__name__.endswith("RMSNorm")
        or type(weight) is not nn.Parameter
        or weight.dim() != 1
        or not 1 < len(weight) <= _WIDEST
        or not isinstance(epsilon, float)
        or len([*module.parameters(), *module.buffers(), *module.children()]) != 1
    ):
        return None
    steps = torch.arange(3 * len(weight), dtype=torch.float32, device="cpu").view(3, -1)
    probe = copy.copy(module)
    probe._parameters = {"weight": nn.Parameter(steps[0].cos(), requires_grad=False)}
    x = (steps.sin() + steps / steps.numel()) * steps.new_tensor([[1], [30], [epsilon**0.5]])
    try:
        stock = type(module).forward(probe, x[None].clone())
    except Exception:  # It may need other inputs, or a GPU.
        return None
    if not isinstance(stock, Tensor) or stock.shape != (1, *x.shape):
        return None
    normalised = x * (x.square().mean(-1, keepdim=True) + epsilon).rsqrt()
    for kind, offset in ((Norm, 0), (GemmaNorm, 1)):
        if stock.float().allclose(normalised * (steps[0].cos() + offset), rtol=1e-4, atol=1e-5):
            return kind
    return None
