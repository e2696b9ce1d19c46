"""Finds a layer's tensors by their names in a checkpoint, and checks their values.

The op "pack" checks dtypes and shapes, but cannot look at values without waiting for the GPU.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from tilejit._native import Error, StoredFormat

# The last part of a tensor's name, and what the tensor is. The first four are operands of "pack".
NAMES = {
    "codes": ("qweight", "weight_packed", "weight", "blocks"),
    "scales": ("scales", "weight_scale", "weight_scale_inv"),
    "zero_points": ("qzeros", "weight_zero_point"),
    "global_scales": ("weight_scale_2", "weight_global_scale"),
    "groups": ("g_idx", "weight_g_idx"),
    "shape": ("weight_shape",),
}
_ROLES = {name: role for role, names in NAMES.items() for name in names}

# Biases, and the scales of activations and of the KV cache, are no part of the weights.
_OTHERS = ("bias", "input_", "output_", "activation_scale", "k_scale", "v_scale")


def _role_of(name: str) -> str | None:
    last = name.rpartition(".")[2]
    if last.endswith(("_blocks", "_scales", "_bias")):  # gpt-oss puts the projection's name first.
        last = last.rpartition("_")[2]
    if last.startswith(_OTHERS):
        return None
    if last not in _ROLES:
        raise Error(f"pack: {name} is no tensor that tilejit knows, and may change the weights")
    return _ROLES[last]


def _as_tensor(name: str, value: Any) -> Tensor:
    if not hasattr(value, "__dlpack__"):
        raise Error(f"pack: {name} is of type {type(value).__name__}, but must be a tensor")
    tensor: Tensor = value.detach() if isinstance(value, Tensor) else from_dlpack(value)
    return tensor.view(torch.uint8) if str(tensor.dtype) == "torch.float8_e8m0fnu" else tensor


@dataclasses.dataclass
class Layer:
    """The operands of "pack" for one matrix or a stack, and their names in the checkpoint."""

    tensors: dict[str, Tensor]
    names: dict[str, str]
    stack: tuple[int, ...] = ()
    n: int = 0
    k: int = 0

    def refusal(self, role: str, reason: str) -> Error:
        """An error about one of the tensors."""
        return Error(f"pack: {self.names[role]} {reason}")


def _find(tensors: Mapping[str, Any], stored: StoredFormat) -> Layer:
    layer = Layer({}, {})
    for name, value in tensors.items():
        role = _role_of(name)
        if role is None or value is None:
            continue
        if role in layer.names:
            raise layer.refusal(role, f"and {name} are both given; give one layer's tensors")
        layer.tensors[role], layer.names[role] = _as_tensor(name, value), name
    for role, is_needed in (
        ("codes", True),
        ("scales", True),
        ("zero_points", stored.has_zero_points),
        ("global_scales", stored.has_global_scale),
    ):
        if is_needed and role not in layer.names:
            raise Error(
                f"pack: {stored.name} from {stored.checkpoint} needs {' or '.join(NAMES[role])}, "
                f"but the tensors are {list(tensors)}"
            )
    return layer


def _measure(layer: Layer, stored: StoredFormat) -> None:
    shape = list(layer.tensors["codes"].shape)
    rank = 3 if stored.is_grouped else 2
    if len(shape) not in (rank, rank + 1):
        reason = f"is {shape}, but must have {rank} dimensions, or {rank + 1} for a stack"
        raise layer.refusal("codes", reason)
    layer.stack, (rows, columns, *rest) = tuple(shape[:-rank]), shape[-rank:]
    if stored.is_grouped:
        columns *= rest[0]
    if stored.is_transposed:
        rows, columns = columns, rows
    down, across = stored.codes_in_element
    layer.n, layer.k = rows * down, columns * across
    if "shape" in layer.tensors:
        # A row's last word may be only partly used.
        stated = layer.tensors.pop("shape").flatten().tolist()[:2]
        if len(stated) != 2 or stated[0] != layer.n or not 0 <= layer.k - stated[1] < across:
            reason = f"holds {stated}, but {layer.names['codes']} is for {[layer.n, layer.k]}"
            raise layer.refusal("shape", reason)
        layer.k = int(stated[1])


def _are_in_the_middle(zero_points: Tensor, stored: StoredFormat) -> bool:
    if zero_points.dtype != torch.int32:  # They are signed, and not packed.
        return not zero_points.float().any()
    field = (1 << stored.bits - 1) - stored.zero_point_bias
    word = sum(field << place for place in range(0, 32, stored.bits))
    return bool((zero_points.long() & 0xFFFFFFFF == word).all())


def _check_values(layer: Layer, stored: StoredFormat) -> None:
    """Also drops the tensors that turn out to say nothing."""
    if "groups" in layer.tensors:
        groups = layer.tensors.pop("groups")
        if groups.shape[-1:] != (layer.k,):
            raise layer.refusal("groups", f"is {list(groups.shape)}, but K is {layer.k}")
        size = stored.scale_block[1] or layer.k
        if (groups != torch.arange(layer.k, device=groups.device) // size).any():
            raise layer.refusal("groups", f"is not k // {size}, and act-order is not supported")
    has_idle_zero_points = "zero_points" in layer.tensors and not stored.has_zero_points
    if has_idle_zero_points and not _are_in_the_middle(layer.tensors.pop("zero_points"), stored):
        raise layer.refusal(
            "zero_points",
            f"holds zero points other than {1 << stored.bits - 1} when read as "
            f"{stored.checkpoint}, but quantization_config says that the weights are symmetric; "
            "correct its sym, symmetric, zero_point or checkpoint_format",
        )
    scales = layer.tensors["scales"]
    if scales.dtype == torch.uint8 and (scales == 255).any():
        raise layer.refusal("scales", "holds 255, which as an e8m0 scale is not a number")


def read_layer(tensors: Mapping[str, Any], stored: StoredFormat) -> Layer:
    """One module's weights."""
    layer = _find(tensors, stored)
    _measure(layer, stored)
    _check_values(layer, stored)
    return layer
