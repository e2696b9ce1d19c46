"""The one operator that the plug-in's layers call, and the plans behind it.

A graph knows a call by the text of its problem, which means the same in every process. The operator
returns its outputs, and is registered without `custom_op`, whose wrapper costs more than a launch.
"""

import functools
import json
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from tilejit import _native
from tilejit._runtime import Plan, Runtime, default_runtime
from tilejit.vllm._formats import BLOCK, DTYPES

# No SM budget, overlap, and constant weights: layers whose weights may move are left to vLLM.
_CHOICES = (0, True, True)


@functools.cache
def _plan(runtime: Runtime, problem: str) -> Plan:
    return runtime.plan(problem)


@functools.cache
def _read(problem: str) -> dict[str, Any]:
    return dict(json.loads(problem))


def _outputs(problem: str, x: Tensor) -> dict[str, Tensor]:
    """Each has a row for every row of the first input."""
    stated = _read(problem)
    rows, columns = x.shape[0], stated.get("n", x.shape[1])
    dtype = stated.get("out_dtype", "e4m3" if stated["op"] == "quantize" else stated["dtype"])
    outputs = {"out": x.new_empty((rows, columns), dtype=DTYPES[dtype])}
    if dtype == "e4m3":
        groups = 1 if stated["scaling"] == "row" else (columns + BLOCK - 1) // BLOCK
        name = "scales" if stated["op"] == "quantize" else "out_scales"
        outputs[name] = x.new_empty((groups, rows), dtype=torch.float32).t()  # As GEMMs read them.
    return outputs


def launch(
    problem: str, operands: dict[str, Any], choices: tuple[int, bool, bool] = _CHOICES
) -> None:
    """Runs a problem in PyTorch's current stream."""
    _plan(default_runtime(), problem)._launch((), _native.Call(operands, (), None), choices)


def _run(problem: str, names: str, inputs: list[Tensor]) -> list[Tensor]:
    outputs = _outputs(problem, inputs[0])
    launch(problem, dict(zip(names.split(), inputs, strict=True), **outputs))
    return list(outputs.values())


def _fake(problem: str, names: str, inputs: list[Tensor]) -> list[Tensor]:
    return list(_outputs(problem, inputs[0]).values())


LIBRARY = torch.library.Library("tilejit", "FRAGMENT")
LIBRARY.define("serve(str problem, str names, Tensor[] inputs) -> Tensor[]")
LIBRARY.impl("serve", _run, "CompositeExplicitAutograd")
torch.library.register_fake("tilejit::serve", _fake, lib=LIBRARY)


def call(problem: str, inputs: Mapping[str, Tensor]) -> list[Tensor]:
    """The outputs of a "gemm", "quantize" or "moe" problem, whose activations come first."""
    outputs: list[Tensor]
    outputs = torch.ops.tilejit.serve.default(problem, " ".join(inputs), list(inputs.values()))
    return outputs


def prepare(problems: Iterable[str], device: int | None) -> None:
    """Loads every kernel of these problems side by side, and compiles those that are not cached."""
    plans = [_plan(default_runtime(), problem) for problem in dict.fromkeys(problems)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda plan: plan.prepare(device=device), plans))
