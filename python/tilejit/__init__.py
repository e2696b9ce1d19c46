"""Generates, compiles, caches and launches GPU kernels.

The ops take any CUDA tensor that has `__dlpack__`, and write to outputs that the caller owns:

    tilejit.gemm(x, weight, out)  # out = x @ weight.T

`tilejit.layout` has layouts and tile distributions, and `tilejit.torch` speeds up PyTorch models.
"""

from tilejit import layout
from tilejit._layer_ops import attention, norm, rope, route
from tilejit._native import Error
from tilejit._native import version as __version__
from tilejit._operands import View
from tilejit._ops import copy, fill, gemm, moe, quantize, scan, sort
from tilejit._pack import pack, pack_interleaved, unpack
from tilejit._packed import PackedWeights
from tilejit._problems import Manifest
from tilejit._runtime import (
    Counters,
    Options,
    Plan,
    PreloadReport,
    Runtime,
    TuneReport,
    WarmReport,
    default_runtime,
    set_default_runtime,
)

__all__ = [
    "Counters",
    "Error",
    "Manifest",
    "Options",
    "PackedWeights",
    "Plan",
    "PreloadReport",
    "Runtime",
    "TuneReport",
    "View",
    "WarmReport",
    "__version__",
    "attention",
    "copy",
    "default_runtime",
    "fill",
    "gemm",
    "layout",
    "moe",
    "norm",
    "pack",
    "pack_interleaved",
    "quantize",
    "rope",
    "route",
    "scan",
    "set_default_runtime",
    "sort",
    "unpack",
]
