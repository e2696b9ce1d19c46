"""Swaps a model's layers for ones that call tilejit."""

import functools
import warnings
from types import MethodType
from typing import TypeVar

import torch
from torch import Tensor, fx, nn
from torch._subclasses import FakeTensor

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
            and not _must_be_called(gate, x)
            and not _must_be_called(up, x)
            and not _must_be_called(self.act_fn, x)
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


def _must_be_called(module: nn.Module, x: Tensor) -> bool:
    """Whether calling a part of an MLP on `x` would do more than its class's `forward`."""
    if (
        module._forward_hooks
        or module._forward_pre_hooks
        or nn.modules.module._global_forward_hooks
        or nn.modules.module._global_forward_pre_hooks
    ):
        return True
    if "forward" not in module.__dict__:
        return False
    forward = module.forward
    if _is_idle_device_hook(module, x):
        forward = module.__dict__["_old_forward"]
    return not _is_method(forward, module, type(module))


def _is_idle_device_hook(module: nn.Module, x: Tensor) -> bool:
    """Whether `forward` is the hook of a `device_map`, and has nothing to move or load."""
    forward, hook = module.__dict__["forward"], module.__dict__.get("_hf_hook")
    return (
        isinstance(forward, functools.partial)
        and getattr(forward.func, "__module__", None) == "accelerate.hooks"
        and hook is not None
        and type(hook).__name__ == "AlignDevicesHook"
        and not hook.offload
        and (hook.execution_device is None or torch.device(hook.execution_device) == x.device)
    )


def _is_method(value: object, module: nn.Module, owner: type[nn.Module]) -> bool:
    """Whether the value is that class's `forward`, bound to this module."""
    return (
        isinstance(value, MethodType)
        and value.__self__ is module
        and value.__func__ is owner.forward
    )


def _change_class(module: nn.Module, new: type[nn.Module]) -> bool:
    """Returns False if the module has a `forward` of its own, which may never call the new one."""
    old, module.__class__ = type(module), new
    # A wrapper, such as the hook of a `device_map`, keeps the old method in an attribute.
    kept = [name for name, value in vars(module).items() if _is_method(value, module, old)]
    for name in kept:
        setattr(module, name, MethodType(new.forward, module))
    return bool(kept) or "forward" not in vars(module)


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
    layers = {
        name: module
        for name, module in model.named_modules()
        if type(module) in (nn.Linear, Linear)
        and type(module.weight) in (Tensor, nn.Parameter, FakeTensor)
        and module.weight.dtype in (torch.bfloat16, torch.float16)
    }
    if not layers:
        raise Error("the model has no nn.Linear of bf16 or f16; convert it first, with .to(dtype)")
    doubtful = [name for name, layer in layers.items() if not _change_class(layer, Linear)]
    for name, module in model.named_modules():
        is_mlp = type(getattr(module, "gate_proj", None)) is Linear and _is_gated_mlp(module)
        if is_mlp and not _change_class(module, GatedMLP):
            doubtful.append(name)
    if doubtful:
        warnings.warn(
            f"{len(doubtful)} modules, such as {doubtful[0]!r}, have had `forward` replaced, and "
            "may not call tilejit; call accelerate before whatever replaces it",
            stacklevel=2,
        )
    return model
