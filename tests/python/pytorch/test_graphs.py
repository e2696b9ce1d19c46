"""Calls that are traced, compiled, exported and saved."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from machine import DEVICE, integers, product, zeros
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

import tilejit
from tilejit.torch import linear


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, w):
        return self.function(x, w)


def exported(function, *inputs, **options):
    return torch.export.export(Module(function), inputs, **options)


def reloaded(program, tmp_path):
    torch.export.save(program, tmp_path / "program.pt2")
    return torch.export.load(tmp_path / "program.pt2").module()


TRACERS = {
    "make_fx": lambda f, *inputs: make_fx(f)(*inputs),
    "symbolic": lambda f, *inputs: make_fx(f, tracing_mode="symbolic")(*inputs),
    "pre_dispatch": lambda f, *inputs: make_fx(f, pre_dispatch=True)(*inputs),
    "export": lambda f, *inputs: exported(f, *inputs, strict=False).module(),
    "strict_export": lambda f, *inputs: exported(f, *inputs, strict=True).module(),
    "compile": lambda f, *_: torch.compile(f, fullgraph=True, dynamic=True, backend="aot_eager"),
    "inductor": lambda f, *_: torch.compile(f, fullgraph=True),
}


def multiply(x, w):
    out = x.new_empty(x.shape[0], w.shape[0])
    tilejit.gemm(x, w, out)
    return out


def layer(x, w):
    return linear(x, w)


def through_views(x, w):
    fp8 = tilejit.View(torch.empty_like(x, dtype=torch.uint8), "e4m3")
    back = torch.empty_like(x)
    tilejit.copy(x, fp8)
    tilejit.copy(fp8, back)
    return multiply(back, w)


def with_numbers(x, w):
    out = x.new_empty(x.shape[0], w.shape[0])
    operands = {"two": 2, "rows": x.shape[0], "share": 0.5 / x.shape[0]}
    tilejit.gemm(x, w, out, epilogue="acc * two * rows * share", operands=operands)
    return out


def with_no_inputs(x, w):
    one = x.new_empty(1, dtype=torch.float32)
    out = x.new_empty(x.shape[0], w.shape[0])
    tilejit.fill(one, "constant", value=1)
    tilejit.gemm(x, w, out, epilogue="acc * one", operands={"one": one})
    return out


FUNCTIONS = [multiply, layer, through_views, with_numbers, with_no_inputs]


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("function", FUNCTIONS)
@torch.no_grad()
def test_a_graph_replays_on_new_data(function, tracer):
    graph = TRACERS[tracer](function, integers(8, 64), integers(16, 64))
    x, w = integers(8, 64), integers(16, 64)
    assert torch.equal(graph(x, w), product(x, w))


@pytest.mark.parametrize("is_functional", [False, True])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_saved_graph_serves_other_sizes(function, is_functional, tmp_path):
    shapes = ({0: torch.export.Dim("m")}, None)
    program = exported(function, integers(8, 64), integers(16, 64), dynamic_shapes=shapes)
    graph = reloaded(program.run_decompositions() if is_functional else program, tmp_path)
    x, w = integers(32, 64), integers(16, 64)
    assert torch.equal(graph(x, w), product(x, w))


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (2**100, torch.float64),
        (-(2**63), torch.int64),
        (True, torch.bool),
        (float("-inf"), torch.float32),
        (1 - 2j, torch.complex64),
    ],
)
def test_a_saved_graph_keeps_any_number(value, dtype, tmp_path):
    def filled(x, w):
        out = x.new_empty(1, dtype=dtype)
        tilejit.fill(out, "constant", value=value)
        return out

    inputs = zeros(1), zeros(1)
    assert reloaded(exported(filled, *inputs), tmp_path)(*inputs).tolist() == [value]


def test_one_compilation_serves_every_size():
    compiled = TRACERS["compile"](with_numbers)
    for m in (8, 32, 128):
        x, w = integers(m, 64), integers(16, 64)
        with torch.compiler.set_stance("default" if m == 8 else "fail_on_recompile"):
            assert torch.equal(compiled(x, w), product(x, w))


def test_a_compiled_function_takes_numbers_as_arguments():
    @torch.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    def scaled(x, w, whole, real):
        out = x.new_empty(x.shape[0], w.shape[0])
        tilejit.gemm(x, w, out, epilogue="acc * p * q", operands={"p": whole, "q": real})
        return out

    x, w = integers(8, 64), integers(16, 64)
    for whole, real in [(2, 0.5), (4, 0.5), (4, 2.0), (2**63, 0.5)]:
        assert torch.equal(scaled(x, w, whole, real), product(x, w) * (whole * real))


def over_its_input(x, w):
    tilejit.gemm(x.clone(), w, x)


def over_its_weight(x, w):
    tilejit.gemm(x, w.clone(), w)
    tilejit.copy(w, x)


def over_a_view_of_its_input(x, w):
    tilejit.copy(x.clone().T, x)


def over_a_slice_of_its_input(x, w):
    tilejit.gemm(x[:32].clone(), w, x[16:48])


def from_one_half_to_the_other(x, w):
    tilejit.gemm(x[:32], w, x[32:])


def over_an_intermediate(x, w):
    y = x + w
    tilejit.gemm(y.clone(), w, y)
    x.copy_(y)


def onto_a_residual(x, w):
    tilejit.gemm(w, w, x, epilogue="acc + residual", operands={"residual": x})


@pytest.mark.parametrize("tracer", ["compile", "inductor"])
@pytest.mark.parametrize(
    "function",
    [
        over_its_input,
        over_its_weight,
        over_a_view_of_its_input,
        over_a_slice_of_its_input,
        from_one_half_to_the_other,
        over_an_intermediate,
        onto_a_residual,
    ],
)
def test_a_compiled_call_may_overwrite_what_it_has_cloned(function, tracer):
    x, w = integers(64, 64), integers(64, 64)
    wanted = x.clone()
    function(wanted, w.clone())
    TRACERS[tracer](function)(x, w)
    assert torch.equal(x, wanted)


def test_fake_tensors_launch_nothing(called):
    with FakeTensorMode():
        x, w = (torch.empty(m, 64, dtype=torch.bfloat16, device=DEVICE) for m in (8, 16))
        assert multiply(x, w).shape == (8, 16)
    with torch.no_grad():
        assert multiply(x, w).shape == linear(x, w).shape == (8, 16)
    assert called() == []


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no jit.trace")
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit.trace")
@torch.no_grad()
def test_jit_trace_records_linear_and_refuses_the_ops():
    graph = torch.jit.trace(layer, (integers(8, 64), integers(16, 64)))
    x, w = integers(8, 64), integers(16, 64)
    assert torch.equal(graph(x, w), product(x, w))
    with pytest.raises(tilejit.Error, match=r"torch\.jit\.trace cannot record"):
        torch.jit.trace(multiply, (x, w))


@pytest.mark.parametrize("tracer", ["make_fx", "export"])
def test_what_a_graph_cannot_hold_is_refused(tracer):
    inputs = integers(4), zeros(4)
    with pytest.raises(tilejit.Error, match="stream is given"):
        TRACERS[tracer](lambda x, y: tilejit.copy(x, y, stream=0), *inputs)
    with pytest.raises(tilejit.Error, match="src is neither a number nor a PyTorch tensor"):
        TRACERS[tracer](lambda x, y: tilejit.copy(object(), y), *inputs)


def test_symbolic_trace_is_refused():
    with pytest.raises(tilejit.Error, match="src is neither a number nor a PyTorch tensor"):
        torch.fx.symbolic_trace(lambda x, y: tilejit.copy(x, y))


def times(factor):
    return {
        "op": "custom",
        "name": "times",
        "threads": 32,
        "constants": {"kFactor": factor},
        "parameters": [{"name": name, "kind": "pointer", "dtype": "f32"} for name in "xy"],
        "body_file": "times.inc",
    }


@pytest.fixture
def in_a_folder_with_the_body(tmp_path, monkeypatch):
    (tmp_path / "times.inc").write_text("y[threadIdx.x] = x[threadIdx.x] * kFactor;")
    monkeypatch.chdir(tmp_path)


def test_a_graph_uses_its_own_runtime_and_plan(in_a_folder_with_the_body, called):
    runtime, other = tilejit.Runtime(), tilejit.Runtime()
    plan = runtime.plan(times(3))

    def function(x, y):
        plan.run({"grid_x": 1, "x": x, "y": y})
        tilejit.copy(y, x, runtime=runtime)

    x = integers(32, dtype=torch.float32)
    wanted = x * 3
    Path("times.inc").unlink()
    TRACERS["compile"](function)(x, torch.empty_like(x))
    assert torch.equal(x, wanted)
    assert (runtime.counters().loads, other.counters().loads, called()) == (2, 0, [])


def run_in_another_process(program, *arguments):
    folder = Path(__file__).parent
    paths = os.pathsep.join([str(folder), *map(os.path.abspath, sys.path)])
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def test_a_saved_graph_runs_its_plan_in_another_process(in_a_folder_with_the_body, tmp_path):
    runtime = tilejit.Runtime()
    plan = runtime.plan(times(3))

    def function(x, y):
        out = torch.empty_like(x)
        plan.run({"grid_x": 1, "x": x, "y": y})
        tilejit.copy(y, out, runtime=runtime)
        return out

    inputs = (zeros(32, dtype=torch.float32) for _ in "xy")
    torch.export.save(exported(function, *inputs), "program.pt2")
    program = f"""
import machine, sys, torch, tilejit.torch
problem = {times(5) | {"body_file": str(tmp_path / "times.inc")}}
decoys = [tilejit.Runtime().plan(problem) for _ in range(100)]
x, y = (torch.ones(32, device=machine.DEVICE) for _ in "xy")
print(torch.export.load(sys.argv[1]).module()(x, y).unique().tolist())
"""
    assert run_in_another_process(program, tmp_path / "program.pt2") == "[3.0]"


@pytest.mark.parametrize(
    "trace", ["make_fx(f)(x)", "torch.compile(f, fullgraph=True, backend='aot_eager')"]
)
def test_calls_are_seen_if_only_tilejit_is_imported(trace):
    program = f"""
import tilejit, machine, sys, torch
from torch.fx.experimental.proxy_tensor import make_fx
def f(x):
    out = torch.empty_like(x)
    tilejit.copy(x, out)
    return out
x = machine.zeros(2)
assert "tilejit.torch" not in sys.modules
graph = {trace}
graph(x)
with torch.compiler.set_stance("fail_on_recompile"):
    print(graph(x + 7).tolist())
"""
    assert run_in_another_process(program) == "[7.0, 7.0]"
