"""Swaps a model's layers for ones that call tilejit."""

from typing import TypeVar

import torch
from torch import Tensor, fx, nn

from tilejit import Error
from tilejit.torch._linear import Activation, gated_linear, linear

Model = TypeVar("Model", bound=nn.Module)

# By the names of PyTorch's and Transformers' classes.
_ACTIVATIONS: dict[str, Activation] = {
    "SiLU": "silu",
    "SiLUActivation": "silu",
    "GELUActivation": "gelu",
    "GELUTanh": "gelu_tanh",
    "PytorchGELUTanh": "gelu_tanh",
    "NewGELUActivation": "gelu_tanh",
    "ReLU": "relu",
}


class Linear(nn.Linear):
    """What an `nn.Linear` becomes."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class GatedMLP(nn.Module):
    """What a module that computes `down_proj(act_fn(gate_proj(x)) * up_proj(x))` becomes."""

    gate_proj: nn.Module
    up_proj: nn.Module
    down_proj: nn.Module
    act_fn: nn.Module

    def forward(self, x: Tensor) -> Tensor:
        gate, up, activation = self.gate_proj, self.up_proj, _activation_of(self.act_fn)
        # A part may get a hook or an adapter at any time, and must then be called.
        if (
            activation is not None
            and type(gate) is Linear
            and type(up) is Linear
            and not (_is_watched(gate) or _is_watched(up) or _is_watched(self.act_fn))
        ):
            hidden = gated_linear(
                x, gate.weight, up.weight, gate.bias, up.bias, activation=activation
            )
        else:
            hidden = self.act_fn(gate(x)) * up(x)
        out: Tensor = self.down_proj(hidden)
        return out


def _activation_of(module: nn.Module) -> Activation | None:
    if type(module) is nn.GELU:
        return "gelu_tanh" if module.approximate == "tanh" else "gelu"
    return _ACTIVATIONS.get(type(module).__name__)


def _is_watched(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks or "forward" in module.__dict__)


class _PartsTracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return True


def _expression_of(value: object) -> str:
    if not isinstance(value, fx.Node):
        return repr(value)
    if value.op == "placeholder":
        return "x"
    name = getattr(value.target, "__name__", value.target)
    arguments = [*value.args, *value.kwargs.values()]
    return f"{name}({', '.join(sorted(_expression_of(argument) for argument in arguments))})"


def _is_gated_mlp(module: nn.Module) -> bool:
    """Goes by what the module computes, since the same parts serve other formulas too."""
    parts = dict(module.named_children())
    if parts.keys() != {"gate_proj", "up_proj", "down_proj", "act_fn"}:
        return False
    try:
        nodes = list(_PartsTracer().trace(module).nodes)
    except Exception:  # Its code may fail in any way on what is no tensor.
        return False
    return (
        len(nodes) == 7
        and _expression_of(nodes[-1]) == "output(down_proj(mul(act_fn(gate_proj(x)), up_proj(x))))"
    )


def accelerate(model: Model) -> Model:
    """Makes a model's bf16 and f16 linear layers and gated MLPs call tilejit, and returns it.

    Only the modules' classes change, so the weights, their names and hooks stay as they are.
    Subclasses of `nn.Linear` are left alone. The calls use the default runtime.
    """
    layers = [
        module
        for module in model.modules()
        if type(module) in (nn.Linear, Linear)
        and type(module.weight) in (Tensor, nn.Parameter)
        and module.weight.dtype in (torch.bfloat16, torch.float16)
    ]
    if not layers:
        raise Error("the model has no nn.Linear of bf16 or f16; convert it first, with .to(dtype)")
    for layer in layers:
        layer.__class__ = Linear
    for module in model.modules():
        if type(getattr(module, "gate_proj", None)) is Linear and _is_gated_mlp(module):
            module.__class__ = GatedMLP
    return model
