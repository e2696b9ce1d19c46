"""Joins a checkpoint's layers, and takes rows out of them, before they are packed."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor

from tilejit._native import Error, StoredFormat
from tilejit.torch._checkpoint import Layer


def _concatenated(tensors: Sequence[Tensor], axis: int) -> Tensor:
    """PyTorch cannot join tensors of every 8-bit float."""
    as_bytes = [t.view(torch.uint8) if t.element_size() == 1 else t for t in tensors]
    return torch.cat(as_bytes, axis).view(tensors[0].dtype)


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
    return _concatenated(tensors, axis)


def rows_in_step(stored: StoredFormat) -> int:
    """The rows that share a block of scales, or a word of codes or of zero points."""
    in_zero_points = 32 // stored.bits if stored.has_zero_points else 1
    return max(in_zero_points, stored.scale_block[0], stored.codes_in_element[0])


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
    step = rows_in_step(stored)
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


def half_of_rows(layer: Layer, half: int, stored: StoredFormat) -> Layer:
    """Views of the first half of a layer's rows, or of the second."""
    if layer.n % (2 * rows_in_step(stored)) != 0:
        reason = f"has {layer.n} rows, but each half needs a multiple of {rows_in_step(stored)}"
        raise layer.refusal("codes", reason)
    axis, tensors = len(layer.stack), {}
    for role, tensor in layer.tensors.items():
        if role == "global_scales" or (role == "scales" and stored.scale_block == (0, 0)):
            tensors[role] = tensor
        elif role == "scales" and stored.scale_block[1] == 0:
            tensors[role] = tensor.reshape(*layer.stack, -1).chunk(2, axis)[half]
        else:
            tensors[role] = tensor.chunk(2, axis + stored.is_transposed)[half]
    return dataclasses.replace(layer, tensors=tensors, n=layer.n // 2)


def stack_layers(layers: Sequence[Layer], stored: StoredFormat) -> Layer:
    """A stack of these matrices, unless there is just one layer and it is a stack already."""
    first = layers[0]
    if first.stack:
        return first
    for layer in layers:
        for role, tensor in first.tensors.items():
            other = layer.tensors[role]
            if (other.dtype, other.shape) != (tensor.dtype, tensor.shape):
                raise layer.refusal(role, f"must have the dtype and shape of {first.names[role]}")
    tensors = {
        role: _concatenated([layer.tensors[role][None] for layer in layers], 0)
        for role in first.tensors
    }
    return dataclasses.replace(first, tensors=tensors, stack=(len(layers),))
