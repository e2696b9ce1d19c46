"""Finds a layer's tensors by their names in a checkpoint, checks their values, and joins layers.

The op "pack" checks dtypes and shapes, but cannot look at values without waiting for the GPU.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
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


def _joined(layers: Sequence[Layer], role: str, stored: StoredFormat) -> Tensor:
    first = layers[0]
    tensors = [layer.tensors[role] for layer in layers]
    axis = len(first.stack)
    if role == "global_scales" or (role == "scales" and stored.scale_block[1] == 0):
        # One number for each row or each part may be stored as a row, a column or a scalar.
        for layer, tensor in zip(layers, tensors, strict=True):
            count = layer.n if role == "scales" and stored.scale_block[0] == 1 else 1
            if tensor.shape[:axis] != first.stack or tensor.shape[axis:].numel() != count:
                reason = f"is {list(tensor.shape)}, but must be {[*first.stack, count]}"
                raise layer.refusal(role, reason)
        tensors = [tensor.reshape(*first.stack, -1) for tensor in tensors]
    elif stored.is_transposed:
        axis += 1
    kinds = {(t.dtype, t.device, t.dim(), t.shape[:axis], t.shape[axis + 1 :]) for t in tensors}
    if len(kinds) > 1 or tensors[0].dim() <= axis:
        listed = ", ".join(f"{t.dtype} {list(t.shape)} on {t.device}" for t in tensors)
        raise first.refusal(role, f"of the parts are {listed}, but they may differ only in N")
    # PyTorch cannot join tensors of every 8-bit float.
    dtype = tensors[0].dtype
    as_bytes = [t.view(torch.uint8) if t.element_size() == 1 else t for t in tensors]
    return torch.cat(as_bytes, axis).view(dtype)


def merge_layers(layers: Sequence[Layer], stored: StoredFormat) -> Layer:
    """One layer, whose rows are those of each of these in turn."""
    first = layers[0]
    if len(layers) == 1:
        return first
    if any((each.stack, each.k) != (first.stack, first.k) for each in layers):
        shapes = [[*each.stack, each.n, each.k] for each in layers]
        raise Error(f"pack: the parts are {shapes}, but they may differ only in N")
    if any(each.tensors.keys() != first.tensors.keys() for each in layers):
        names = [list(each.names.values()) for each in layers]
        raise Error(f"pack: the parts have the tensors {names}, but must all have the same kinds")
    # No block of scales and no word of zero points may lie in two parts.
    step = 32 // stored.bits if stored.has_zero_points else max(stored.scale_block[0], 1)
    for layer in layers[:-1]:
        if layer.n % step != 0:
            reason = f"has {layer.n} rows, but each part but the last needs a multiple of {step}"
            raise layer.refusal("codes", reason)
    tensors = {role: _joined(layers, role, stored) for role in first.tensors}
    return Layer(tensors, first.names, first.stack, sum(each.n for each in layers), first.k)


def every_other_row(layer: Layer, start: int, stored: StoredFormat) -> Layer:
    """Views of gpt-oss's gate rows, which are even, or of its up rows."""
    if not stored.is_grouped:
        raise Error(f"pack: only gpt-oss has interleaved rows, but this is {stored.checkpoint}")
    axis = len(layer.stack)
    for role, tensor in layer.tensors.items():
        if layer.n % 2 != 0 or tensor.shape[axis : axis + 1] != (layer.n,):
            reason = f"is {list(tensor.shape)}, but all must have the same even number of rows"
            raise layer.refusal(role, reason)
    rows = (*[slice(None)] * axis, slice(start, None, 2))
    tensors = {role: tensor[rows] for role, tensor in layer.tensors.items()}
    return dataclasses.replace(layer, tensors=tensors, n=layer.n // 2)
