"""From a checkpoint's tensors to packed weights, and from those to a plain matrix.

PyTorch allocates the results, and is imported only when one of these is called.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from tilejit._native import Error, StoredFormat, dtype_named, packed_bytes
from tilejit._operands import Tensor
from tilejit._packed import PackedWeights, extents_in, word_of
from tilejit._problems import to_json
from tilejit._runtime import DEFAULT, TOLD_BY_TENSORS, Runtime, launch

if TYPE_CHECKING:
    from tilejit.torch._checkpoint import Layer

Tensors: TypeAlias = Mapping[str, Tensor]

TOLD_BY_TENSORS.update(pack=lambda call: [], unpack=lambda call: [])


def stored_format(quantization_config: Mapping[str, Any], module: str | None) -> StoredFormat:
    """How a checkpoint with this config stores the module, or all its quantised ones."""
    return StoredFormat.from_config(to_json(quantization_config), module or "")


def pack_layer(
    layer: Layer, parts: Sequence[int], stored: StoredFormat, dtype: object, runtime: Runtime | None
) -> PackedWeights:
    """`parts` are the rows of the layers that a merged one is made of."""
    import torch

    if dtype is None:
        dtype = "f16" if layer.tensors["scales"].dtype == torch.float16 else "bf16"
    dtype = dtype_named(str(dtype))
    size = packed_bytes(stored.name, dtype, layer.n, layer.k)
    buffer = layer.tensors["codes"].new_empty((*layer.stack, size), dtype=torch.uint8)
    words = ["pack", f"n={layer.n}", f"k={layer.k}", f"format={stored.name}", f"dtype={dtype}"]
    words.append(f"checkpoint={stored.checkpoint}")
    if len(parts) > 1 and (stored.has_global_scale or stored.scale_block == (0, 0)):
        words.append(f"parts={','.join(map(str, parts))}")
    try:
        launch(runtime or DEFAULT, words, {**layer.tensors, "out": buffer})
    except Error as error:
        # The user knows an operand by its name in the checkpoint.
        operand = rf"\b({'|'.join(layer.tensors)})(?= is |: )"
        error.args = (re.sub(operand, lambda found: layer.names[found[1]], str(error), count=1),)
        raise
    return PackedWeights(buffer, stored.name, dtype, layer.n, layer.k)


def pack(
    tensors: Tensors | Sequence[Tensors],
    quantization_config: Mapping[str, Any],
    *,
    dtype: object = None,
    module: str | None = None,
    runtime: Runtime | None = None,
) -> PackedWeights:
    """Packs a layer's tensors, which go by the checkpoint's names, such as "qweight".

    They are one matrix's, or have a leading dimension for a stack of experts. A list of layers
    gives one that has all their rows. `dtype` is that of the activations: by default f16 if the
    scales are, and otherwise bf16. `module`, the layer's full name, is needed only if the config
    has several formats.
    """
    from tilejit.torch._checkpoint import read_layer
    from tilejit.torch._rows import merge_layers

    stored = stored_format(quantization_config, module)
    parts = [tensors] if isinstance(tensors, Mapping) else tensors
    if not isinstance(parts, Sequence) or {isinstance(p, Mapping) for p in parts} != {True}:
        raise Error("pack: tensors must be a mapping from names to tensors, or a list of those")
    layers = [read_layer(part, stored) for part in parts]
    rows = [layer.n for layer in layers]
    return pack_layer(merge_layers(layers, stored), rows, stored, dtype, runtime)


def pack_interleaved(
    tensors: Tensors,
    quantization_config: Mapping[str, Any],
    *,
    dtype: object = None,
    runtime: Runtime | None = None,
) -> tuple[PackedWeights, PackedWeights]:
    """Packs gpt-oss's `gate_up_proj` as the gate, from its even rows, and up, from its odd ones."""
    from tilejit.torch._checkpoint import read_layer
    from tilejit.torch._rows import every_other_row

    stored = stored_format(quantization_config, None)
    layer = read_layer(tensors, stored)
    gate, up = (
        pack_layer(every_other_row(layer, start, stored), (), stored, dtype, runtime)
        for start in (0, 1)
    )
    return gate, up


def unpack(weights: PackedWeights, *, runtime: Runtime | None = None) -> Any:
    """The 16-bit values that packed weights stand for, as a new PyTorch tensor."""
    import torch
    from torch.utils.dlpack import from_dlpack

    if not isinstance(weights, PackedWeights):
        raise Error(f"unpack: weights is a {type(weights).__name__}, but must come from pack")
    buffer = weights.buffer
    if not isinstance(buffer, torch.Tensor):
        buffer = from_dlpack(buffer)
    n, k = extents_in(word_of(weights))
    dtype = torch.float16 if weights.dtype == "f16" else torch.bfloat16
    out = buffer.new_empty((*buffer.shape[:-1], n, k), dtype=dtype)
    words = ("unpack", f"n={n}", f"k={k}", f"format={weights.format}", f"dtype={weights.dtype}")
    launch(runtime or DEFAULT, words, {"in": buffer, "out": out})
    return out
