"""Each op on PyTorch's and CuPy's tensors. Inputs are small integers, so results are exact."""

import os
from pathlib import Path

import cupy
import pytest
import torch

import tilejit
import tilejit.torch

FP8 = torch.float8_e4m3fn
ARCHITECTURE = tilejit.Runtime().info()["target"]["architecture"]
needs_fp8 = pytest.mark.skipif(
    ARCHITECTURE in ("sm_80", "sm_86", "sm_87"), reason="FP8 GEMM needs sm_89"
)


def integers(*shape, dtype=torch.bfloat16):
    return torch.randint(-2, 3, shape, device="cuda").to(dtype)


def empty(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="cuda")


class Foreign:
    """Hides all of a tensor but DLPack."""

    def __init__(self, tensor):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


@pytest.mark.parametrize("wrap", [lambda tensor: tensor, Foreign])
@pytest.mark.parametrize(
    "dtype",
    [torch.bfloat16, torch.float16]
    + [pytest.param(dtype, marks=needs_fp8) for dtype in (FP8, torch.float8_e5m2)],
)
def test_gemm(dtype, wrap):
    a, b, out = (
        integers(33, 512, dtype=dtype)[:, 256:],
        integers(72, 256, dtype=dtype),
        empty(33, 72),
    )
    two = wrap(torch.full((), 2.0, device="cuda"))
    scales = {"a_scales": two, "b_scales": two} if dtype.itemsize == 1 else {}
    tilejit.gemm(wrap(a), wrap(b), wrap(out), **scales)
    assert torch.equal(out, a.float() @ b.float().T * (4 if scales else 1))


def test_an_epilogues_operands_broadcast():
    a, b, out = integers(33, 64), integers(72, 64), integers(33, 72, dtype=torch.float32)
    operands = {"alpha": 0.5, "bias": integers(1, 72), "weight": integers(33, 1), "residual": out}
    wanted = (a.float() @ b.float().T * 0.5 + operands["bias"]).relu() * operands["weight"] + out
    tilejit.gemm(
        a, b, out, epilogue="relu(acc * alpha + bias) * weight + residual", operands=operands
    )
    assert torch.equal(out, wanted)


def test_an_fp8_output_is_what_quantize_makes():
    a, b, sums = integers(5, 64), integers(256, 64), empty(5, 256)
    (out, scales), (wanted, wanted_scales) = ((empty(5, 256, dtype=FP8), empty(5, 2)) for _ in "12")
    tilejit.gemm(a, b, out, out_scales=scales)
    tilejit.gemm(a, b, sums)
    tilejit.quantize(sums, wanted, wanted_scales)
    assert torch.equal(out.float(), wanted.float())
    assert torch.equal(scales, wanted_scales)
    torch.testing.assert_close(
        scales, sums.view(5, 2, 128).abs().amax(2) / 448, rtol=2**-22, atol=0
    )


def test_moe():
    x, out = integers(9, 16).sign(), empty(9, 16, dtype=torch.bfloat16)
    gate, up, down = (integers(4, 16, 16).sign() * (integers(4, 16, 16) > 1) for _ in range(3))
    ids = torch.randint(4, (9, 2), device="cuda")
    weights = integers(9, 2, dtype=torch.float32)
    tilejit.moe(x, ids, weights, gate, up, down, out, activation="relu(gate) * up")
    g, u = (torch.einsum("tjnk,tk->tjn", w[ids].float(), x.float()) for w in (gate, up))
    wanted = torch.einsum("tjnk,tjk,tj->tn", down[ids].float(), g.relu() * u, weights)
    assert torch.equal(out, wanted.bfloat16())


@pytest.mark.skipif(ARCHITECTURE != "sm_90a", reason="the example uses wgmma")
def test_a_users_kernel():
    plan = tilejit.Runtime().plan(Path(__file__).parents[3] / "examples/kernels/small_gemm.json")
    a, b, out = integers(200, 328), integers(150, 328), empty(200, 150)
    plan.run({"grid_x": 2, "grid_y": 2, "a": a, "b": b, "out": out, "k": 328})
    assert torch.equal(out, a.float() @ b.float().T)


def pipeline(keys, a, b, alpha):
    """Calls most ops, each on the output of the one before."""
    order, offsets = torch.empty_like(keys), keys.new_empty(9)
    tilejit.sort(keys, out_values=order, starts=offsets, max_key=7)
    tilejit.scan(order, order, initial=keys.shape[0])
    bias = a.new_empty(b.shape[0])
    tilejit.fill(bias, "cyclic", n=3)
    product = a.new_empty(a.shape[0], b.shape[0], dtype=torch.float32)
    operands = {"alpha": alpha, "bias": bias}
    tilejit.gemm(a, b, product, epilogue="acc * alpha + bias", operands=operands)
    out = product.new_empty(product.shape[::-1])
    tilejit.copy(product.T, out)
    return order, offsets, out + 1


def check_pipeline(outputs, keys, a, b, alpha):
    order = keys.argsort(stable=True)
    product = a.float() @ b.float().T * alpha + torch.arange(len(b), device="cuda") % 3
    assert torch.equal(outputs[0], order.cumsum(0) - order + len(keys))
    assert torch.equal(outputs[1][1:], keys.bincount(minlength=8).cumsum(0))
    assert torch.equal(outputs[2], product.T + 1)


def pipeline_inputs(m, alpha=0.5):
    return torch.randint(8, (1000 * m,), device="cuda"), integers(m, 64), integers(72, 64), alpha


def test_ops_compile_once_for_every_size():
    compiled = torch.compile(pipeline, fullgraph=True, dynamic=True)
    for m in (5, 33, 300):
        inputs = pipeline_inputs(m)
        with torch.compiler.set_stance("default" if m == 5 else "fail_on_recompile"):
            check_pipeline(compiled(*inputs), *inputs)


def test_a_plan_compiles():
    plan = tilejit.Runtime().plan({"op": "copy", "dtype": "bf16", "out_dtype": "f32"})

    @torch.compile(fullgraph=True, dynamic=True)
    def widened(x):
        out = torch.empty_like(x, dtype=torch.float32)
        plan.run({"src": x * 2, "dst": out})
        return out + 1

    x = integers(7, 9)
    assert torch.equal(widened(x), x.float() * 2 + 1)


def test_a_first_call_in_a_graph_replays_with_new_data():
    inputs, graph = pipeline_inputs(33), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = pipeline(*inputs)
    for _ in range(2):
        for old, new in zip(inputs[:3], pipeline_inputs(33), strict=False):
            old.copy_(new)
        graph.replay()
        check_pipeline(outputs, *inputs)


@pytest.mark.parametrize("wrap", [lambda tensor: tensor, Foreign])
def test_a_call_waits_for_pytorchs_current_stream(wrap):
    x, out = torch.zeros(9, device="cuda"), empty(9)
    tilejit.copy(x, out)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        x += 1
        tilejit.copy(wrap(x), wrap(out))
    torch.cuda.synchronize()
    assert out.tolist() == [1] * 9


@needs_fp8
def test_cupy_in_its_current_stream_with_fp8_as_bytes():
    x = cupy.asarray(integers(33, 256, dtype=torch.float16))
    wanted = cupy.asnumpy(x).astype("f4") @ cupy.asnumpy(x).astype("f4").T
    fp8 = tilejit.View(cupy.zeros((33, 256), "u1"), "e4m3")
    one, outs = cupy.ones((), "f4"), cupy.zeros((2, 33, 33), "f4")
    cupy.cuda.Device().synchronize()
    # Work in any other stream would not be in the graph, or would break its capture.
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        tilejit.gemm(x, x, outs[0])
        tilejit.copy(x, fp8)
        tilejit.gemm(fp8, fp8, outs[1], a_scales=one, b_scales=one)
        graph = stream.end_capture()
        assert not outs.any()
        graph.launch()
        assert (outs.get() == wanted).all()


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8", "c16"])
def test_cupys_reversed_views(dtype):
    x = cupy.arange(60).astype(dtype).reshape(6, 10)
    for view in (x[::-1], x[:, ::-1], x[::-2, ::-3], x.ravel()[::-1], x[::-1].T):
        out = cupy.zeros(view.shape, dtype)
        tilejit.copy(view, out)
        assert (out.get() == view.get()).all()
        tilejit.copy(view, out[::-1])
        assert (out.get()[::-1] == view.get()).all()


def test_a_named_stream_waits_for_pytorchs_current_one():
    x, out = torch.zeros(9, device="cuda"), empty(9)
    current, named = torch.cuda.Stream(), torch.cuda.Stream()
    # Loading a kernel may wait for the GPU, so each one runs once beforehand.
    tilejit.copy(x.add_(1), out)
    torch.cuda._sleep(1)
    torch.cuda.synchronize()
    with torch.cuda.stream(current):
        torch.cuda._sleep(100_000_000)
        tilejit.copy(x.add_(1), out, stream=named.cuda_stream)
    torch.cuda.synchronize()
    assert out.tolist() == [2] * 9


def test_a_kernel_outlives_its_runtime_and_serves_the_next():
    x, out, graph = integers(9), empty(9), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        tilejit.copy(x, out, runtime=tilejit.Runtime())

    def resident_bytes_after(runtimes):
        for _ in range(runtimes):
            tilejit.copy(x, empty(9), runtime=tilejit.Runtime())
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    before = resident_bytes_after(50)
    assert resident_bytes_after(1000) - before < 1000 * 10_000
    graph.replay()
    assert torch.equal(out, x.float())


def test_what_would_go_wrong_silently_is_an_error():
    out = empty(4)
    with pytest.raises(tilejit.Error, match="src is on cpu"):
        tilejit.copy(torch.zeros(4), out)
    with pytest.raises(tilejit.Error, match="src: it requires a gradient"):
        tilejit.copy(empty(4).requires_grad_(), out)
    with pytest.raises(tilejit.Error, match="resolve_neg"):
        tilejit.copy(empty(4, dtype=torch.complex64).conj().imag, out)
