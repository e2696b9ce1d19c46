"""Finds the tensors that vLLM has loaded, packs them, and puts the result in their place."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from tilejit._native import packed_bytes
from tilejit.torch._checkpoint import NAMES
from tilejit.vllm._formats import Format
from tilejit.vllm._operator import launch

Stored: TypeAlias = dict[str, Tensor]
"""A matrix or a stack of them, by the names of the operands of "pack"."""

_ROLES = ("codes", "scales", "zero_points", "global_scales")


def stored_in(layer: Any, format: Format, prefix: str = "") -> Stored:
    """vLLM's parameters keep the checkpoint's names, after a prefix such as "w13_" for experts."""
    roles = [it for it in _ROLES if it != "zero_points" or format.packed.endswith("_zp")]
    parameters = layer._parameters
    return {
        role: parameters[prefix + name].data
        for role in roles
        for name in NAMES[role]
        if parameters.get(prefix + name) is not None
    }


def halves(stored: Stored, format: Format, axis: int) -> tuple[Stored, Stored]:
    """The gate's rows and up's. `axis` is that of the rows, unless the checkpoint is transposed."""
    if format.checkpoint in ("gptq", "awq"):
        axis = -1
    pairs = {role: tensor.chunk(2, axis) for role, tensor in stored.items()}
    gate, up = ({role: pair[half] for role, pair in pairs.items()} for half in (0, 1))
    return gate, up


def pack_problem(format: Format, dtype: str, n: int, k: int, parts: Sequence[int] = ()) -> str:
    """`parts` are the rows of the layers that a merged one is made of."""
    problem = {"op": "pack", "n": n, "k": k, "format": format.packed, "dtype": dtype}
    problem["checkpoint"] = format.checkpoint
    if len(parts) > 1 and (format.packed == "nvfp4" or format.has_tensor_scales):
        problem["parts"] = ",".join(map(str, parts))
    return json.dumps(problem)


def pack(problem: str, stored: Stored) -> Tensor:
    """Unlike `tilejit.pack`, this does not check values, since vLLM's dummy weights may be any."""
    stated = json.loads(problem)
    size = packed_bytes(stated["format"], stated["dtype"], stated["n"], stated["k"])
    codes = stored["codes"]
    out = codes.new_empty((*codes.shape[:-2], size), dtype=torch.uint8)
    launch(problem, {**stored, "out": out}, (0, False, False))
    return out


def replace_weights(layer: Any, weights: Mapping[str, Tensor]) -> None:
    """Frees the layer's codes, scales and zero points, and gives it these parameters.

    A reload brings back vLLM's parameters, gets here again, and copies these over the first ones.
    So their addresses hold, and a sleep that discards them loses nothing that is not reloaded.
    """
    stock = {name for role in _ROLES for name in NAMES[role]}
    for name, parameter in list(layer._parameters.items()):
        if name in stock:
            delattr(layer, name)
        elif name.removeprefix("w13_").removeprefix("w2_") in stock:
            # Once a rank has reloaded its experts, vLLM still asks this to pass over the others.
            parameter.data = parameter.data.new_empty(0)
    for name, tensor in weights.items():
        layer.register_parameter(name, torch.nn.Parameter(tensor, requires_grad=False))
