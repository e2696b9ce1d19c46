"""Gated MLPs, whose first two projections and activation are one kernel."""

from typing import NamedTuple

import torch
from torch import Tensor, fx, nn

from tilejit.torch._activations import activation_of
from tilejit.torch._classes import must_be_called
from tilejit.torch._layers import Linear, PackedHalves, PackedLinear, multiplies
from tilejit.torch._linear import Matrix, call


class Fused(NamedTuple):
    """The operands of a gated GEMM, and the layers that it stands for."""

    activation: str
    gate: Matrix
    up: Matrix
    layers: tuple[nn.Module, ...]


class Mlp(nn.Module):
    """What a module that computes `FORMULA` becomes."""

    FORMULA: str
    PROJECTIONS: tuple[str, ...]
    """The names of the layers that come before the activation."""

    down_proj: nn.Module
    act_fn: nn.Module
    activation_fn: nn.Module
    """It has one of the two."""

    def matrices(self) -> tuple[Matrix, Matrix] | None:
        """The gate and up, if tilejit has taken their layers."""
        raise NotImplementedError

    def apart(self, x: Tensor) -> Tensor:
        """The input of `down_proj`, from a call of each part."""
        raise NotImplementedError

    def activation(self) -> nn.Module:
        return self.act_fn if "act_fn" in self._modules else self.activation_fn

    def fused(self, device: torch.device) -> Fused | None:
        """A part may get a hook or an adapter at any time, and must then be called."""
        function, matrices = self.activation(), self.matrices()
        activation = activation_of(function)
        if activation is None or matrices is None or matrices[0].packed != matrices[1].packed:
            return None
        layers = tuple([getattr(self, name) for name in self.PROJECTIONS])
        for part in (function, *layers):
            if must_be_called(part, device):
                return None
        return Fused(activation, *matrices, layers)

    def forward(self, x: Tensor | None = None, **named: Tensor) -> Tensor:
        """It takes one tensor, for which each model has a name of its own."""
        (x,) = named.values() if x is None else (x, *named.values())
        fused = self.fused(x.device)
        if fused and (fused.gate.packed or multiplies(fused.layers[0], x, fused.gate.weight)):
            activation, gate, up, _ = fused
            hidden = call(activation, gate.packed, x, gate.weight, gate.bias, up.weight, up.bias)
        else:
            hidden = self.apart(x)
        out: Tensor = self.down_proj(hidden)
        return out


class GatedMLP(Mlp):
    """Has a layer for the gate and one for up, as Llama's does."""

    FORMULA = "down_proj(mul({}(gate_proj(x)), up_proj(x)))"
    PROJECTIONS = ("gate_proj", "up_proj")

    gate_proj: Linear
    up_proj: Linear

    def matrices(self) -> tuple[Matrix, Matrix] | None:
        gate, up = self.gate_proj, self.up_proj
        is_taken = type(gate) in (Linear, PackedLinear) and type(up) is type(gate)
        return (gate.matrix(), up.matrix()) if is_taken else None

    def apart(self, x: Tensor) -> Tensor:
        hidden: Tensor = self.activation()(self.gate_proj(x)) * self.up_proj(x)
        return hidden


class MergedMLP(Mlp):
    """Has one layer with the gate's rows and then up's, as Phi-3's does."""

    _HALVES = "chunk(-1, 2, gate_up_proj(x))"
    FORMULA = f"down_proj(mul({{}}(getitem(0, {_HALVES})), getitem(1, {_HALVES})))"
    PROJECTIONS = ("gate_up_proj",)

    gate_up_proj: nn.Module

    def matrices(self) -> tuple[Matrix, Matrix] | None:
        layer = self.gate_up_proj
        if type(layer) is PackedHalves:
            return layer.gate.matrix(), layer.up.matrix()
        if type(layer) is not Linear:
            return None
        gate, up = layer.weight.chunk(2)
        gate_bias, up_bias = (None, None) if layer.bias is None else layer.bias.chunk(2)
        return Matrix(gate, gate_bias), Matrix(up, up_bias)

    def apart(self, x: Tensor) -> Tensor:
        gate, up = self.gate_up_proj(x).chunk(2, -1)
        hidden: Tensor = self.activation()(gate) * up
        return hidden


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


def _computes(module: nn.Module, formula: str) -> bool:
    try:
        *steps, output = _PartsTracer().trace(module).nodes
    except Exception:  # Its code may fail in any way on what is no tensor.
        return False
    return (
        sum(step.op == "placeholder" for step in steps) == 1
        and all(step.users for step in steps)  # One whose result is not used may work in place.
        and _expression_of(output) == f"output({formula})"
    )


def kind_of_mlp(module: nn.Module) -> type[Mlp] | None:
    """Goes by what the module computes, since the same parts serve other formulas too."""
    for kind in (GatedMLP, MergedMLP):
        for function in ("act_fn", "activation_fn"):
            has_parts = module._modules.keys() == {*kind.PROJECTIONS, "down_proj", function}
            if has_parts and _computes(module, kind.FORMULA.format(function)):
                return kind
    return None
