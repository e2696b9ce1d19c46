"""Works out the problems that an accelerated model calls, from its modules."""

import itertools
import pathlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from tilejit._native import Error, dtype_named
from tilejit._packed import weights_of
from tilejit._problems import Manifest, Path, to_json
from tilejit._runtime import Runtime, WarmReport, default_runtime
from tilejit.torch._checks import DTYPES
from tilejit.torch._decoder._inference import Problem
from tilejit.torch._decoder._rotary import RotaryAttention
from tilejit.torch._decoder._router import Router
from tilejit.torch._decoder._taking import problems_of_part
from tilejit.torch._experts import Experts, experts_in
from tilejit.torch._layers import Layer, Linear
from tilejit.torch._linear import Matrix, epilogue_of
from tilejit.torch._mlp import Mlp

LOADING = "tilejit_loading"
"""The attribute in which a model has the problems that loading it calls."""

_TOP_K = ("num_experts_per_tok", "top_k_experts", "moe_topk", "moe_k")
"""The keys that configs have for the number of experts that a token goes to."""


def _row(name: str, bias: Tensor, usual: object) -> str:
    """As a recording has it, which leaves out a dtype that is the GEMM's own."""
    dtype = dtype_named(str(bias.dtype))
    return f"{name}:row" if dtype == dtype_named(str(usual)) else f"{name}:row:{dtype}"


def _gemm(matrix: Matrix, activation: str = "", up_bias: Tensor | None = None) -> Problem:
    weights = weights_of(matrix.weight, matrix.packed)
    n, k = weights.shape
    problem = {"op": "gemm", "n": n, "k": k, "dtype": weights.dtype}
    if matrix.packed:
        problem["b_format"] = weights.format
    elif weights.stride(1) != 1:
        problem["b_major"] = "column"
    if epilogue := epilogue_of(activation, matrix.bias, up_bias):
        problem["epilogue"] = epilogue
    biases = {"gate_bias" if activation else "bias": matrix.bias, "up_bias": up_bias}
    if operands := [_row(name, it, weights.dtype) for name, it in biases.items() if it is not None]:
        problem["operands"] = ",".join(operands)
    return problem


def _top_k(name: str, config: Any, block: nn.Module) -> int:
    stated = [getattr(config, key, None) for key in _TOP_K]
    stated += [getattr(module, "top_k", None) for module in block.modules()]
    for count in stated:
        if isinstance(count, int):
            return count
    raise Error(f"warm: neither the config nor the router of {name} says how many a token goes to")


def _moe(module: Any, experts: Experts, top_k: int) -> Problem:
    up = weights_of(experts.weights(module)["up"], experts.packed)
    problem = dict(zip(("experts", "intermediate", "hidden"), up.shape, strict=True))
    problem |= {"op": "moe", "top_k": top_k, "dtype": up.dtype, "has_biases": module.has_bias}
    if experts.packed:
        problem["weight_format"] = up.format
    return problem | {"activation": experts.activation}


def _device_of(module: nn.Module) -> torch.device:
    return next(itertools.chain(module.parameters(), module.buffers())).device


def problems_of(model: nn.Module, tokens: int | range) -> Iterator[tuple[torch.device, Problem]]:
    """Each module's problem for these numbers of tokens, and the device that the module is on."""
    fused_away: set[nn.Module] = set()
    for name, module in model.named_modules():
        yield from ((_device_of(module), problem) for problem in problems_of_part(module))
        if (
            isinstance(module, RotaryAttention)
            and module.is_merged
            and type(module.q_proj) is Linear
        ):
            rows = sum(layer.out_features for layer in module.projections())
            problem = _gemm(module.q_proj.matrix()) | {"n": rows, "m": tokens}
        elif isinstance(module, Mlp) and (fused := module.fused(_device_of(module))):
            fused_away.update(part for layer in fused.layers for part in layer.modules())
            problem = _gemm(fused.gate, fused.activation, fused.up.bias) | {"m": tokens}
        elif isinstance(module, Layer | Router) and module not in fused_away:
            problem = _gemm(module.matrix()) | {"m": tokens}
        elif experts := experts_in(module):
            block = model.get_submodule(name.rpartition(".")[0])
            problem = _moe(module, experts, _top_k(name, module.config, block)) | {"tokens": tokens}
        else:
            continue
        if problem["dtype"] in (*DTYPES, *DTYPES.values()):
            yield _device_of(module), problem


def _without_repeats(problems: list[Problem]) -> Manifest:
    return Manifest({to_json(problem): problem for problem in problems}.values())


def manifest_of(model: nn.Module, max_tokens: int) -> Manifest:
    """What `warm` prepares."""
    if max_tokens < 1:
        raise Error(f"warm: max_tokens is {max_tokens}, but must be at least 1")
    problems = [problem for _, problem in problems_of(model, range(1, max_tokens + 1))]
    if not problems:
        raise Error("warm: the model has no layer of tilejit's in bf16 or f16; accelerate it first")
    return _without_repeats(problems + getattr(model, LOADING, []))


def warm(
    model: nn.Module,
    *,
    max_tokens: int = 8192,
    manifest: Path | None = None,
    runtime: Runtime | None = None,
) -> WarmReport:
    """Compiles every kernel that an accelerated model needs for calls of up to `max_tokens`.

    It then loads those of each layer that is on a GPU. A model on the meta device needs no GPU.
    The problems are also written to the file `manifest`, if one is named.
    """
    runtime = runtime or default_runtime()
    problems = manifest_of(model, max_tokens)
    if manifest is not None:
        pathlib.Path(manifest).write_text(problems.json())
    warmed = runtime.warm(problems)
    placed = list(problems_of(model, range(1, max_tokens + 1)))
    for gpu in {device for device, _ in placed if device.type == "cuda"}:
        own = _without_repeats([problem for device, problem in placed if device == gpu])
        failures = runtime.preload(own, device=gpu.index).failures
        warmed.failures.extend(each for each in failures if each not in warmed.failures)
    return warmed
