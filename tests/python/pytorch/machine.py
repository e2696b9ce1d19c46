"""Gives these tests a GPU, or else makes the CPU pass for one.

Without a GPU, each call still goes through the extension to the mock driver. Since that runs
nothing, PyTorch then computes what the kernel would have.
"""

import ctypes
import json
import os
from pathlib import Path

import torch

import tilejit
from tilejit import _native

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def integers(*shape, dtype=torch.bfloat16):
    """Their sums are exact in f32, so any order gives the same."""
    return torch.randint(-2, 3, shape, device=DEVICE).to(dtype)


def zeros(*shape, dtype=torch.bfloat16):
    return torch.zeros(shape, dtype=dtype, device=DEVICE)


def product(a, b):
    return (a.float() @ b.float().T).bfloat16()


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cuda = True

    def get_device(self):
        return 0


def disguised(value):
    if isinstance(value, tilejit.View):
        return value._replace(tensor=disguised(value.tensor))
    return value.as_subclass(OnGpu) if isinstance(value, torch.Tensor) else value


def viewed(value):
    if not isinstance(value, tilejit.View):
        return value
    return value.tensor.view({"e4m3": torch.float8_e4m3fn, "bf16": torch.bfloat16}[value.dtype])


class Call(_native.Call):
    def __init__(self, operands, *others):
        super().__init__({name: disguised(value) for name, value in operands.items()}, *others)
        self.values = {name: viewed(value) for name, value in operands.items() if value is not None}


def compute(op, problem, values):
    """Writes through `data`, which like a kernel leaves a tensor's version alone.

    Only a GPU can read packed weights, so here they all stand for ones.
    """
    if op == "gemm" and values["b"].dtype == torch.uint8:
        ones = torch.ones(values["out"].shape[-1], values["a"].shape[-1])
        values = values | {name: ones for name in ("b", "b_up") if name in values}
    if op == "gemm":
        names = values | {"relu": torch.relu, "silu": torch.nn.functional.silu}
        names["acc"] = names["gate"] = values["a"].float() @ values["b"].float().T
        if "b_up" in values:
            names["up"] = values["a"].float() @ values["b_up"].float().T
        values["out"].data.copy_(eval(problem or "acc", names))
    elif op == "unpack":
        values["out"].data.fill_(1)
    elif op == "copy":
        values["dst"].data.copy_(values["src"])
    elif op == "fill" and "value" in values:
        out, value = values["out"], values["value"]
        out.data.fill_(float(value) if out.is_floating_point() else value)
    elif op == "scan":
        values["out"].data.copy_(values["in"].cumsum(-1))
    elif op == "custom":
        values["y"].data.copy_(values["x"] * json.loads(problem)["constants"]["kFactor"])


def computing(launch):
    def launch_and_compute(self, words, call, choices):
        launch(self, words, call, choices)
        op, problem, *_ = *getattr(self, "_words", words), ""
        compute(op, problem, {"out": call.product} | call.values)

    return launch_and_compute


if DEVICE == "cpu":
    assert not os.environ.get("TILEJIT_REQUIRE_GPU"), "PyTorch finds no GPU"
    os.environ.update(MOCK_DRIVER_VERSION="13000", MOCK_QUIET="1")
    ctypes.CDLL(str(Path(__file__).parents[3] / "build/tests/mocks/libcuda.so.1"))
    torch._C._cuda_getCurrentRawStream = lambda device: 0
    _native.Call = Call
    for launcher in (tilejit.Runtime, tilejit.Plan):
        launcher._launch = computing(launcher._launch)
