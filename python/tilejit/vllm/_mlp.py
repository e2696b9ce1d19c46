"""Fuses a gated MLP's activation into its first GEMM."""

import inspect
import types
from collections.abc import Callable
from typing import Any

from torch import Tensor
from vllm.model_executor.layers.activation import GeluAndMul, SiluAndMul
from vllm.model_executor.layers.fusion.quant_activation import QuantizedActivation
from vllm.model_executor.layers.quantization.utils.quant_utils import kFp8Dynamic128Sym

from tilejit.vllm._formats import BLOCK
from tilejit.vllm._linear import Linear
from tilejit.vllm._method import Settings


def _function_of(module: Any) -> str:
    """As an epilogue names it, or nothing if this is no activation that can be fused."""
    if type(module) is GeluAndMul:
        return "gelu_tanh" if module.approximate == "tanh" else "gelu"
    return "silu" if type(module) is SiluAndMul else ""


def _stand_in(module: Any, takes: object, gives: object) -> Callable[[object], object]:
    def forward(value: object) -> object:
        if value is not takes:
            raise TypeError
        return (gives, None) if getattr(module, "return_bias", False) else gives

    return forward


def _only_chains(mlp: Any, steps: list[Any]) -> bool:
    """Whether the MLP passes its input through these modules, and does nothing else to it.

    Models share no class for an MLP, so this runs it on values with which nothing else can be done.
    """
    if len(inspect.signature(mlp.forward).parameters) != 1:
        return False
    if any("forward" in vars(step) for step in steps):
        return False
    values = [object() for _ in range(len(steps) + 1)]
    try:
        for place, step in enumerate(steps):
            step.forward = _stand_in(step, values[place], values[place + 1])
        return mlp.forward(values[0]) is values[-1]
    except Exception:  # An operator, such as an all-reduce, raises what it likes.
        return False
    finally:
        for step in steps:
            del step.forward


def _forward(mlp: Any, x: Tensor) -> Tensor:
    gate_up, down = mlp.gate_up_proj, mlp.down_proj
    hidden, *scales = gate_up.quant_method.tilejit.multiply(gate_up, x, gate_up.bias)
    if scales:
        hidden = QuantizedActivation(hidden, scales[0], x.dtype, hidden.shape, kFp8Dynamic128Sym)
    out: Tensor = down(hidden)[0] if down.return_bias else down(hidden)
    return out if x.dim() == 2 else out.view(*x.shape[:-1], out.shape[-1])


def fuse(mlp: Any, taken: dict[Any, Any], settings: Settings) -> bool:
    """If this module is a plain gated MLP, changes it and how its first layer is to be taken."""
    gate_up, down = (mlp._modules.get(name) for name in ("gate_up_proj", "down_proj"))
    if not all(isinstance(it, Linear) for it in (taken.get(gate_up), taken.get(down))):
        return False
    first, second = taken[gate_up], taken[down]
    # No block of scales and no word of codes may lie in both halves.
    step = BLOCK if first.format.has_blocks else 8
    if first.parts != [second.k, second.k] or second.k % step != 0:
        return False
    if gate_up.skip_bias_add or down.skip_bias_add:
        return False
    activations = [module for module in mlp.modules() if _function_of(module)]
    if len(activations) != 1 or not _only_chains(mlp, [gate_up, activations[0], down]):
        return False
    writes_fp8 = first.scaling == second.scaling == "block"
    taken[gate_up] = Linear(gate_up, settings, _function_of(activations[0]), writes_fp8)
    mlp.forward = types.MethodType(_forward, mlp)
    return True
