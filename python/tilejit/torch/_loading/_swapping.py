"""Gives a model modules for a checkpoint's quantised layers, and says what to fill them with."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tilejit._native import Error, StoredFormat
from tilejit._pack import stored_format
from tilejit.torch._checkpoint import Layer, read_layer
from tilejit.torch._experts import activation_of_experts, names_of_matrices, take_experts
from tilejit.torch._layers import PackedHalves, PackedLinear, SharedLinear, unfilled
from tilejit.torch._loading._finding import Found, Stored
from tilejit.torch._loading._packing import Packing
from tilejit.torch._mlp import MergedMLP, kind_of_mlp
from tilejit.torch._report import is_conv1d
from tilejit.torch._rows import every_other_row, half_of_rows, rows_in_step, stack_layers

Config = Mapping[str, Any]

_QKV = ("q_proj", "k_proj", "v_proj")

# The names that checkpoints give the matrices of one expert.
_OF_AN_EXPERT = {"gate": ("gate_proj", "w1"), "up": ("up_proj", "w3"), "down": ("down_proj", "w2")}


def _read(stored: Stored, format: StoredFormat, shape: Sequence[int]) -> Layer:
    layer = read_layer({f"{stored.name}.{last}": it for last, it in stored.tensors.items()}, format)
    if (held := [*layer.stack, layer.n, layer.k]) != list(shape):
        raise Error(f"from_pretrained: {stored.name} is {held}, but the model's is {list(shape)}")
    return layer


def _hold_place(module: nn.Module, name: str, place: Tensor) -> None:
    """Transformers allocates a buffer that is not persistent, and does not look for its values."""
    if hasattr(module, name):
        delattr(module, name)
    module.register_buffer(name, place, persistent=False)


class _Linear:
    """A module that has one matrix, and what the checkpoint has for it."""

    def __init__(self, module: Any, stored: Stored, config: Config) -> None:
        self.weight: Tensor = module.weight.t() if is_conv1d(module) else module.weight
        self.format = stored_format(config, stored.name)
        self.layer = _read(stored, self.format, self.weight.shape)
        self.is_plain = type(module) is nn.Linear or is_conv1d(module)
        # Some writers store a bias of zeros for a layer that has none.
        has_bias = self.is_plain and module.bias is not None
        self.bias = stored.tensors.get("bias") if has_bias else None
        if has_bias and (self.bias is None or self.bias.shape != module.bias.shape):
            raise Error(f"from_pretrained: {stored.name} needs a bias of {list(module.bias.shape)}")

    def packed(
        self, layers: Sequence[Layer], bias: Tensor | None, kind: type[PackedLinear] = PackedLinear
    ) -> Packing:
        """A new module for the rows of these layers, which are in this one's format."""
        n = sum(layer.n for layer in layers)
        module = kind(self.format.name, self.weight, n, self.layer.k, bias is not None)
        return Packing(module, "buffer", self.weight.dtype, self.format, layers, bias=bias)


def _may_share(owner: Any, linears: Sequence[_Linear]) -> bool:
    """The keys and values of an attention that is not causal may come from another sequence."""
    kinds = {(it.format.name, it.format.checkpoint, it.layer.k, it.bias is None) for it in linears}
    return (
        getattr(owner, "is_causal", False) is True
        and len(kinds) == 1
        and all(it.is_plain and it.layer.n % rows_in_step(it.format) == 0 for it in linears)
    )


def _swap_children(owner: nn.Module, linears: dict[str, _Linear]) -> Iterator[Packing]:
    qkv = [linears[name] for name in _QKV if name in linears]
    if len(qkv) == len(_QKV) and _may_share(owner, qkv):
        biases = [it.bias for it in qkv if it.bias is not None]
        layers = [it.layer for it in qkv]
        packing = qkv[0].packed(layers, torch.cat(biases) if biases else None, SharedLinear)
        whole: Any = packing.module
        owner.add_module("qkv_proj", whole)
        whole.share(owner, {name: linears.pop(name).layer.n for name in _QKV})
        yield packing

    merged = linears.get("gate_up_proj")
    is_even = merged and merged.is_plain and merged.layer.n % (2 * rows_in_step(merged.format)) == 0
    if merged and is_even and kind_of_mlp(owner) is MergedMLP:
        halves = [
            merged.packed(
                [half_of_rows(merged.layer, half, merged.format)],
                None if merged.bias is None else merged.bias.chunk(2)[half],
            )
            for half in (0, 1)
        ]
        modules: list[Any] = [each.module for each in halves]
        owner.gate_up_proj = PackedHalves(*modules)
        del linears["gate_up_proj"]
        yield from halves

    for name, linear in linears.items():
        if linear.is_plain:
            packing = linear.packed([linear.layer], linear.bias)
            setattr(owner, name, packing.module)
        else:
            module, weight = owner.get_submodule(name), linear.weight
            _hold_place(module, "weight", weight.data)
            packing = Packing(module, "weight", weight.dtype, linear.format, [linear.layer])
            packing.is_unpacked = True
        yield packing


def _swap_experts(
    name: str, module: Any, stored: dict[str, Stored], config: Config
) -> Iterator[Packing]:
    def needed(*keys: str) -> Stored:
        for key in keys:
            if key in stored:
                return stored[key]
        raise Error(f"from_pretrained: some of {name} is quantised, so {keys[0]} must be too")

    activation = activation_of_experts(module)
    if activation is None:
        raise Error(f"from_pretrained: {name} is quantised, but has an activation of its own")
    down = module.down_proj.mT if module.is_transposed else module.down_proj
    count, hidden, inner = down.shape
    formats = {
        key: stored_format(config, it.name)
        for key, it in stored.items()
        if key.startswith("0.") or "." not in key
    }
    if len({(it.name, it.checkpoint) for it in formats.values()}) != 1:
        raise Error(f"from_pretrained: the matrices of {name} must all have one format")
    format = next(iter(formats.values()))

    for matrix in ("gate", "up", "down") if module.has_gate else ("up", "down"):
        n, k = (hidden, inner) if matrix == "down" else (inner, hidden)
        if "down_proj" not in stored:
            keys = ([f"{e}.{last}" for last in _OF_AN_EXPERT[matrix]] for e in range(count))
            layers = [_read(needed(*each), format, (n, k)) for each in keys]
        elif matrix == "down":
            layers = [_read(stored["down_proj"], format, (count, n, k))]
        else:
            both = _read(needed("gate_up_proj"), format, (count, 2 * n, k))
            rows = half_of_rows if module.is_concatenated else every_other_row
            layers = [rows(both, int(matrix == "up"), format)]
        place, word = unfilled(format.name, down, n, k, [count])
        _hold_place(module, f"packed_{matrix}", place)
        if matrix == "up":
            take_experts(module, activation, word)
        yield Packing(module, f"packed_{matrix}", down.dtype, format, layers, stack_layers)
    for parameter in names_of_matrices(module):
        _hold_place(module, parameter, down.new_empty(0, 1, 1))


def swap_modules(model: nn.Module, found: Found, config: Config) -> list[Packing]:
    """The new modules are on the old ones' devices, and hold nothing until the result runs."""
    packings: list[Packing] = []
    children: dict[str, dict[str, _Linear]] = {}
    for name, stored in found.items():
        module = model.get_submodule(name)
        if "" in stored:
            owner, _, child = name.rpartition(".")
            children.setdefault(owner, {})[child] = _Linear(module, stored[""], config)
        else:
            packings += _swap_experts(name, module, stored, config)
    for owner in list(children):
        packings += _swap_children(model.get_submodule(owner), children.pop(owner))
    return packings
