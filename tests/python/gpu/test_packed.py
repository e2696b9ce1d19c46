"""Packed weights, against values that the checkpoints' own libraries gave, and float64 products."""

import json
from pathlib import Path

import cupy
import pytest
import torch

import tilejit
from tilejit.torch import gated_linear, linear

VECTORS = Path(__file__).parents[2] / "data/low_bit_vectors.jsonl"
ROWS = [json.loads(line) for line in VECTORS.read_text().splitlines()]
ACT_ORDER = (2, 10)
DTYPES = {
    "I8": torch.int8,
    "I32": torch.int32,
    "I64": torch.int64,
    "U8": torch.uint8,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F32": torch.float32,
    "F8_E4M3": torch.float8_e4m3fn,
    "F8_E8M0": getattr(torch, "float8_e8m0fnu", torch.uint8),
}
NVFP4 = {"quant_method": "modelopt", "quant_algo": "NVFP4"}
MXFP4 = {"quant_method": "mxfp4"}
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128, "sym": False, "format": "gptq_v2"}
SWIGLU = "(clamp(up, -7, 7) + 1) * min(gate, 7) * sigmoid(1.702 * min(gate, 7))"


def tensor_of(stored):
    data = torch.frombuffer(bytearray.fromhex(stored["hex"]), dtype=torch.uint8)
    return data.cuda().view(DTYPES[stored["dtype"]]).reshape(stored["shape"])


def layer_of(row):
    return {name: tensor_of(stored) for name, stored in row["tensors"].items()}


def between(low, high, *shape, dtype=torch.uint8):
    return torch.randint(low, high, shape, device="cuda").to(dtype)


def normal(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, device="cuda").to(dtype)


def fp4_values(codes):
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], dtype=torch.float64, device="cuda")
    nibbles = torch.stack([codes & 15, codes >> 4], -1).flatten(-2)
    return torch.cat([magnitudes, -magnitudes])[nibbles.long()]


# Each of these returns random tensors, and the exact values that they stand for.


def nvfp4(*shape, global_scale=0.0137):
    *rows, k = shape
    codes, scales = between(0, 256, *rows, k // 2), between(1, 16, *rows, k // 16).float() / 4
    overall = torch.full(rows[:-1], global_scale, device="cuda")
    tensors = {
        "weight": codes,
        "weight_scale": scales.to(torch.float8_e4m3fn),
        "weight_scale_2": overall,
    }
    values = fp4_values(codes) * scales.double().repeat_interleave(16, -1)
    return tensors, values * overall.double()[..., None, None]


def mxfp4(*shape):
    *rows, k = shape
    blocks, scales = between(0, 256, *rows, k // 32, 16), between(121, 125, *rows, k // 32)
    powers = (1 << (scales.long() - 120)).double() / 128
    values = fp4_values(blocks) * powers[..., None]
    return {"proj_blocks": blocks, "proj_scales": scales}, values.flatten(-2)


def gptq(*shape):
    """Its scales have so few bits that every weight is exact in bf16."""
    *stack, n, k = shape
    codes = between(0, 16, *stack, k, n, dtype=torch.int64)
    zeros = between(0, 16, *stack, k // 128, n, dtype=torch.int64)
    scales = between(1, 8, *stack, k // 128, n, dtype=torch.float16) / 256

    def words(fields):
        shifts = torch.arange(0, 32, 4, device="cuda")
        return (fields.unflatten(-1, (-1, 8)) << shifts).sum(-1).to(torch.int32)

    tensors = {"qweight": words(codes.mT).mT, "qzeros": words(zeros), "scales": scales}
    values = (codes - zeros.repeat_interleave(128, -2)) * scales.double().repeat_interleave(128, -2)
    return tensors, values.mT


FORMATS = pytest.mark.parametrize(
    ("make", "config"), [(gptq, GPTQ), (mxfp4, MXFP4), (nvfp4, NVFP4)], ids=["gptq", "mx", "nv"]
)


def product(x, values):
    """The exact product, and the most by which a sum in f32 may miss it."""
    return x.double() @ values.mT, x.shape[-1] * 2**-23 * (x.double().abs() @ values.abs().mT)


def assert_rounded_once(out, exact, slack):
    bound = slack + torch.finfo(out.dtype).eps / 2 * (exact.abs() + slack)
    assert out.shape == exact.shape
    assert ((out.double() - exact).abs() <= bound).all()


@pytest.mark.parametrize("index", [i for i in range(len(ROWS)) if i not in ACT_ORDER])
def test_unpacking_gives_the_values_of_the_checkpoints_library(index):
    row = ROWS[index]
    expected = tensor_of(row["weights"])
    w = tilejit.pack(layer_of(row), row["config"], dtype=expected.dtype)
    assert torch.equal(tilejit.unpack(w).reshape(expected.shape), expected)

    if row["format"] == "fp8_block":  # Its 16 rows are less than a block.
        with pytest.raises(tilejit.Error, match="multiple of 128"):
            tilejit.pack([layer_of(row)] * 2, row["config"])
    else:
        merged = tilejit.pack([layer_of(row)] * 2, row["config"], dtype=expected.dtype)
        assert torch.equal(tilejit.unpack(merged).flatten(0, -2), expected.repeat(2, 1))


@pytest.mark.parametrize("index", ACT_ORDER)
def test_act_order_is_refused_by_the_config_and_by_the_tensors(index):
    row = ROWS[index]
    with pytest.raises(tilejit.Error, match=r"(desc_act|actorder) is .*act-order"):
        tilejit.pack(layer_of(row), row["config"])
    silent = json.dumps(row["config"]).replace("desc_act", "x").replace("actorder", "x")
    with pytest.raises(tilejit.Error, match=r"g_idx is not .*act-order"):
        tilejit.pack(layer_of(row), json.loads(silent))


@FORMATS
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("m", [1, 16, 300])
def test_products_match_float64(make, config, dtype, m):
    tensors, values = make(200, 640)
    w = tilejit.pack(tensors, config, dtype=dtype)
    x, bias = normal(m, 640, dtype=dtype), normal(200, dtype=dtype)
    exact, slack = product(x, values)
    assert_rounded_once(linear(x, w), exact, slack)
    assert_rounded_once(linear(x, w, bias), exact + bias.double(), slack)
    out = torch.empty(m, 200, device="cuda")
    tilejit.gemm(x, w, out, epilogue="acc * alpha", operands={"alpha": 2.0})
    assert_rounded_once(out, 2 * exact, 2 * slack)


@FORMATS
def test_gated_products_match_float64(make, config):
    layers, values = zip(make(200, 640), make(200, 640), strict=True)
    x = normal(33, 640)
    (gate, gate_slack), (up, up_slack) = (product(x, each) for each in values)
    out = gated_linear(
        x, *(tilejit.pack(t, config, dtype="bf16") for t in layers), activation="relu"
    )
    slack = gate_slack * up.abs() + up_slack * (gate.abs() + gate_slack)
    assert_rounded_once(out, gate.relu() * up, slack)


@FORMATS
def test_sorted_groups_use_their_own_matrices(make, config):
    tensors, values = make(3, 72, 256)
    w = tilejit.pack(tensors, config, dtype="bf16")
    x, out, ends = normal(50, 256), normal(50, 72), [0, 7, 7, 50]
    tilejit.gemm(x, w, out, offsets=torch.tensor(ends, dtype=torch.int32, device="cuda"))
    for group in (0, 2):
        rows = slice(ends[group], ends[group + 1])
        assert_rounded_once(out[rows], *product(x[rows], values[group]))
        assert torch.equal(out[rows], linear(x[rows], w[group]))


def test_each_part_of_a_merged_layer_keeps_its_global_scale():
    parts = [nvfp4(n, 256, global_scale=scale) for n, scale in [(100, 0.0137), (20, 0.3), (9, 7.1)]]
    layers, values = zip(*parts, strict=True)
    x = normal(5, 256)
    assert_rounded_once(linear(x, tilejit.pack(layers, NVFP4)), *product(x, torch.cat(values)))


def test_each_part_of_a_merged_layer_keeps_its_tensor_scale():
    codes = between(-8, 8, 2, 24, 128, dtype=torch.float32)
    scales = torch.tensor([0.25, 3.0], device="cuda")
    layers = [
        {"weight": part.to(torch.float8_e4m3fn), "weight_scale": scale}
        for part, scale in zip(codes, scales, strict=True)
    ]
    w = tilejit.pack(layers, {"quant_method": "fp8", "activation_scheme": "static"})
    assert torch.equal(tilejit.unpack(w).float(), (codes * scales[:, None, None]).flatten(0, 1))


@FORMATS
def test_a_rows_bits_do_not_depend_on_the_batch(make, config):
    w, x = tilejit.pack(make(520, 4096)[0], config, dtype="bf16"), normal(1100, 4096)
    whole = linear(x, w)
    for m in (1, 7, 16, 17, 64, 130, 512):
        assert torch.equal(linear(x[-m:], w), whole[-m:]), m


def test_cupy_arrays_are_packed_and_multiplied():
    tensors, values = mxfp4(40, 128)
    w = tilejit.pack({k: cupy.from_dlpack(t) for k, t in tensors.items()}, MXFP4, dtype="f16")
    x, out = normal(3, 128, dtype=torch.float16), normal(3, 40, dtype=torch.float16)
    tilejit.gemm(cupy.from_dlpack(x), w, cupy.from_dlpack(out))
    assert_rounded_once(out, *product(x, values))


@torch.no_grad()
def test_a_cuda_graph_replays_a_product():
    w, x = tilejit.pack(nvfp4(200, 640)[0], NVFP4), normal(4, 640)
    linear(x, w)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = linear(x, w)
    x.copy_(normal(4, 640))
    graph.replay()
    assert torch.equal(out, linear(x, w))


def assert_matches_experts(out, ids, weights, inner, inner_slack, down, down_bias):
    """`inner` is each expert's exact activations, [E, T, I].

    The layer rounds those to bf16, then each expert's output, and then their weighted sum.
    """
    rounding = 2**-8
    inner_slack = inner_slack + rounding * (inner.abs() + inner_slack)
    outputs, slack = product(inner, down)
    outputs = outputs + down_bias.double()[:, None]
    slack = slack + inner_slack @ down.abs().mT
    slack = slack + rounding * (outputs.abs() + slack)
    tokens = torch.arange(len(ids), device="cuda")[:, None]
    sums = ((each[ids, tokens] * weights[..., None]).sum(1) for each in (outputs, slack))
    assert_rounded_once(out, *sums)


def routing(tokens, experts):
    weights, ids = torch.randn(tokens, experts, device="cuda").topk(2)
    return ids, weights.softmax(-1)


@pytest.mark.parametrize("tokens", [1, 16, 150])
def test_a_gpt_oss_layer_matches_float64(tokens):
    experts, hidden, intermediate = 4, 352, 160  # As with 2,880, neither is a multiple of 128.
    first, first_values = mxfp4(experts, 2 * intermediate, hidden)
    second, second_values = mxfp4(experts, hidden, intermediate)
    bias, down_bias = normal(experts, 2 * intermediate), normal(experts, hidden)
    x, out = normal(tokens, hidden), normal(tokens, hidden)
    ids, weights = routing(tokens, experts)
    gate, up = tilejit.pack_interleaved(first | {"proj_bias": bias}, MXFP4)
    down = tilejit.pack(second, MXFP4)
    biases = {"gate_bias": bias[:, 0::2], "up_bias": bias[:, 1::2], "down_bias": down_bias}
    tilejit.moe(x, ids, weights, gate, up, down, out, activation=SWIGLU, **biases)

    both, slack = product(x, first_values)
    both = both + bias.double()[:, None]
    assert (both.abs() > 7).any()
    a, u = both[..., 0::2].clamp(max=7), both[..., 1::2].clamp(-7, 7) + 1
    gated = a * torch.sigmoid(1.702 * a)  # Its slope is at most 1.1.
    slack = 1.1 * slack[..., 0::2] * u.abs() + slack[..., 1::2] * gated.abs()
    assert_matches_experts(out, ids, weights, gated * u, slack, second_values, down_bias)


def test_experts_with_no_gate_match_float64():
    (first, first_values), (second, second_values) = nvfp4(4, 144, 256), nvfp4(4, 256, 144)
    x, out = normal(9, 256), normal(9, 256)
    ids, weights = routing(9, 4)
    up, down = tilejit.pack(first, NVFP4), tilejit.pack(second, NVFP4)
    tilejit.moe(x, ids, weights, None, up, down, out, activation="relu(up) * relu(up)")
    inner, slack = product(x, first_values)
    slack = slack * (2 * inner.abs() + slack)
    no_bias = torch.zeros(4, 256, device="cuda")
    assert_matches_experts(out, ids, weights, inner.relu() ** 2, slack, second_values, no_bias)
