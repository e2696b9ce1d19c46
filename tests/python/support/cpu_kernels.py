"""Computes on the CPU what tilejit's kernels would have, since the mock driver runs nothing.

Each call still goes through the extension, which checks its operands. A buffer of packed weights
holds only the number of the matrix that it stands for.
"""

import ctypes
import json
import os
import tempfile
from pathlib import Path

import layer_references
import torch
from torch.nn import functional

import tilejit
from tilejit import _native
from tilejit._runtime import TOLD_BY_TENSORS
from tilejit.torch import _checks, _linear

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])
FUNCTIONS = {
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "clamp": torch.clamp,
    "min": lambda x, limit: x.clamp(max=limit),
}
MOCKS = Path(__file__).parents[3] / "build/tests/mocks"
packed_matrices = []


def spread(scales, rows, columns, block=(0, 0)):
    """A scale for each element. Without a block's size, the scales share the matrix equally."""
    scales = scales.float().reshape(-1, 1) if scales.dim() < 2 else scales.float()
    for axis, (size, side) in enumerate(zip((rows, columns), block, strict=True)):
        scales = scales.repeat_interleave(side or size // scales.shape[axis], axis)
    return scales[:rows, :columns]


def fields(words, bits, axis, order=None):
    width = 8 * words.element_size()
    shifts = torch.tensor(order or range(width // bits)) * bits
    values = (words.movedim(axis, -1).long()[..., None] >> shifts) & (1 << bits) - 1
    return values.flatten(-2).movedim(-1, axis)


def decoded(problem, codes, scales, zero_points=None, global_scales=None):
    name, checkpoint, n, k = (problem[key] for key in ("format", "checkpoint", "n", "k"))
    parts = torch.tensor(problem.get("parts", [n]))
    codes = codes.flatten(1)  # gpt-oss has a dimension for the groups.

    def by_part(values):
        return values.flatten().repeat_interleave(parts)[:, None]

    if name == "e4m3_tensor":
        return codes.float() * by_part(scales)
    if name.startswith("e4m3"):
        return codes.float() * spread(scales, n, k, (128, 128) if "block" in name else (0, 0))
    if name == "mxfp4":
        return E2M1[fields(codes, 4, 1)] * spread(2.0 ** (scales.float() - 127), n, k)
    if name == "nvfp4":
        factors = by_part(global_scales if checkpoint == "modelopt" else 1 / global_scales)
        return E2M1[fields(codes, 4, 1)] * spread(scales, n, k) * factors
    bits = int(name[3])
    if checkpoint != "compressed-tensors":
        codes, scales = codes.T, scales.t()
        zero_points = None if zero_points is None else zero_points.T
    order = [0, 4, 1, 5, 2, 6, 3, 7] if checkpoint == "awq" else None
    values = fields(codes, bits, 0 if checkpoint == "awq" else 1, order)
    zeros = 1 << bits - 1
    if zero_points is not None:
        zeros = spread(fields(zero_points, bits, 0, order), n, k)
    return (values - zeros) * spread(scales, n, k)


def pack(problem, out, **stored):
    for index in range(len(out)) if out.dim() == 2 else [...]:
        packed_matrices.append(decoded(problem, **{key: it[index] for key, it in stored.items()}))
        out[index][:4] = torch.tensor([len(packed_matrices) - 1], dtype=torch.int32).view(out.dtype)


def unpack(problem, out, **inputs):
    for index in range(len(out)) if out.dim() == 3 else [...]:
        out[index] = values_of(inputs["in"][index])


def values_of(matrix, scales=None, block=(0, 0)):
    if matrix.dtype == torch.uint8:
        return packed_matrices[matrix[:4].view(torch.int32).item()]
    return matrix.float() * (1 if scales is None else spread(scales, *matrix.shape, block))


def quantized(x, scaling):
    groups = x.float().split(128 if scaling == "block" else x.shape[1], 1)
    scales = [(group.abs().amax(1, keepdim=True) / 448).clamp(min=2**-126) for group in groups]
    codes = torch.cat([group / scale for group, scale in zip(groups, scales, strict=True)], 1)
    return codes.to(torch.float8_e4m3fn), torch.cat(scales, 1)


def quantize(problem, out, scales, **inputs):
    out[:], scales[:] = quantized(inputs["in"], problem.get("scaling", "block"))


def gemm(problem, a, out, a_scales=None, out_scales=None, **others):
    has_blocks = problem.get("scaling") == "block"
    x = values_of(a, a_scales, (1, 128) if has_blocks else (0, 0))
    names = FUNCTIONS | others
    for name, operand in (("acc", "b"), ("gate", "b"), ("up", "b_up")):
        if operand in others:
            block = (128, 128) if has_blocks else (0, 0)
            names[name] = x @ values_of(others[operand], others.get(f"{operand}_scales"), block).T
    result = eval(problem.get("epilogue", "acc"), names)
    if out_scales is None:
        out[:] = result
    else:
        out[:], out_scales[:] = quantized(result, "block")


def moe(problem, tokens, expert_ids, router_weights, out, **weights):
    scaling = problem.get("scaling", "block") if "up_scales" in weights else None

    def product(x, name, expert):
        scales = weights[f"{name}_scales"][expert] if scaling else None
        if scaling:
            x = values_of(*quantized(x, scaling), (1, 128) if scaling == "block" else (0, 0))
        block = (128, 128) if scaling == "block" else (0, 0)
        bias = weights[f"{name}_bias"][expert] if f"{name}_bias" in weights else 0
        return x.float() @ values_of(weights[name][expert], scales, block).T + bias

    total = torch.zeros(out.shape, dtype=torch.float32)
    for expert in range(problem["experts"]):
        names = {name: product(tokens, name, expert) for name in ("gate", "up") if name in weights}
        hidden = eval(problem.get("activation", "silu(gate) * up"), FUNCTIONS | names)
        share = (router_weights * (expert_ids == expert)).sum(1, keepdim=True)
        total += share * product(hidden.to(tokens.dtype), "down", expert).to(tokens.dtype)
    out[:] = total


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cuda = True

    def get_device(self):
        return 0


class Call(_native.Call):
    def __init__(self, operands, *others):
        given = {name: it for name, it in operands.items() if it is not None}
        tensors = {name: it for name, it in given.items() if torch.is_tensor(it)}
        on_gpu = {name: it.as_subclass(OnGpu) for name, it in tensors.items()}
        super().__init__(given | on_gpu, *others)
        self.operands = given | {name: it.data for name, it in tensors.items()}


def problem_of(launcher, words, call):
    """As much of it as the functions above read."""
    if isinstance(launcher, tilejit.Plan):
        return json.loads(launcher._words[1])
    if words[0] == "gemm":
        return {"op": "gemm", "epilogue": words[1] or "acc"}
    told = TOLD_BY_TENSORS[words[0]](call)
    return json.loads(_native.Problem.from_words([*words, *told]).json())


def computing(launch):
    empty = torch.empty

    def launch_and_compute(launcher, words, call, choices):
        # The extension asks PyTorch for a workspace on device 0.
        torch.empty = lambda *shape, device, **keys: empty(*shape, **keys).as_subclass(OnGpu)
        try:
            launch(launcher, words, call, choices)
        finally:
            torch.empty = empty
        problem = problem_of(launcher, words, call)
        if call.product is not None:
            a, out = call.operands["a"], call.product.data
            call.operands |= {"a": a.reshape(-1, a.shape[-1]), "out": out.view(-1, out.shape[-1])}
        (globals() | vars(layer_references))[problem["op"]](problem, **call.operands)

    return launch_and_compute


def install():
    """Opens the mock driver and the mock NVRTC, and makes the CPU's tensors pass for a GPU's."""
    assert not os.environ.get("TILEJIT_REQUIRE_GPU"), "PyTorch finds no GPU"
    os.environ.update(MOCK_DRIVER_VERSION="13000", MOCK_QUIET="1", MOCK_NVRTC_VERSION="13000")
    os.environ["TILEJIT_NVRTC"] = str(MOCKS / "libmock_nvrtc.so")
    # The mock NVRTC's cubins must not get into a real cache.
    os.environ["TILEJIT_CACHE_DIR"] = tempfile.mkdtemp()
    ctypes.CDLL(str(MOCKS / "libcuda.so.1"))
    torch._C._cuda_getCurrentRawStream = lambda device: 0
    _native.Call = _linear.Call = Call
    _checks.is_on_gpu = lambda tensor: tensor.is_cpu
    for launcher in (tilejit.Runtime, tilejit.Plan):
        launcher._launch = computing(launcher._launch)
