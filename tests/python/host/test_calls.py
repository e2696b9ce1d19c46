"""From Python's arguments to the problem, the kernel, the device and the stream."""

import re
import sys
import types

import pytest
from dlpack import CPU, CUDA, FlaggedTensor, JaxArray, Tensor

import tilejit
from tilejit.layout import Distribution


def gemm_tensors(m=8, dtype="bf16", **keywords):
    shapes = ((dtype, m, 256), (dtype, 384, 256), ("bf16", m, 384))
    return [Tensor(*shape, **keywords) for shape in shapes]


def launches(capfd):
    return re.findall(r"launched (\w+) on device (\d) in stream (\d+)", capfd.readouterr().out)


def test_a_gemm_takes_its_problem_from_the_tensors(recorded, capfd):
    _, b, out = gemm_tensors()
    tilejit.gemm(Tensor("bf16", 8, 256, strides=(1, 8)), b, out)
    assert recorded() == [
        {"op": "gemm", "m": 8, "n": 384, "k": 256, "dtype": "bf16", "a_major": "column"}
    ]
    [(kernel, _, _)] = launches(capfd)
    assert re.fullmatch(r"tilejit_gemm_bf16_acol_[a-z_]+_\d+x\d+x\d+", kernel)


def test_a_byte_offset_counts(capfd):
    tilejit.gemm(*gemm_tensors(offset=2))
    assert launches(capfd)[0][0] == "tilejit_conform"


@pytest.mark.parametrize("m", [1, 8])
def test_an_operands_kind_follows_from_its_shape(recorded, m):
    operands = {
        "p": 0.5,
        "q": Tensor("f16"),
        "r": Tensor("bf16", 384),
        "s": Tensor("f32", m, 1),
        "t": Tensor("bf16", m, 384),
    }
    tilejit.gemm(*gemm_tensors(m), epilogue="acc * p * q + r * s + t", operands=operands)
    assert recorded()[0]["operands"] == "p:scalar,q:scalar:f16,r:row,s:column:f32,t:matrix"


def test_an_operand_of_one_row_is_broadcast(recorded):
    operands = {"p": Tensor("bf16", 1, 384), "q": Tensor("bf16", 1, 1)}
    tilejit.gemm(*gemm_tensors(), epilogue="acc * p + q", operands=operands)
    assert recorded()[0]["operands"] == "p:matrix,q:column"


def test_fp8_and_groups(recorded):
    tilejit.gemm(
        tilejit.View(Tensor("u8", 8, 256), "e4m3"),
        Tensor("e4m3", 4, 384, 256),
        Tensor("bf16", 8, 384),
        a_scales=Tensor("f32", 8, 2),
        b_scales=Tensor("f32", 4, 3, 2),
        offsets=Tensor("i32", 5),
        epilogue="acc + bias",
        operands={"bias": Tensor("bf16", 4, 1, 384)},
    )
    wanted = {"dtype": "e4m3", "scaling": "block", "grouping": "sorted", "operands": "bias:row"}
    assert recorded()[0].items() >= wanted.items()


def test_every_other_op(recorded):
    workspace = Tensor("u8", 1 << 24)
    tilejit.copy(Tensor("e5m2", 4), Tensor("complex_f32", 3, 4))
    tilejit.fill(Tensor("i64", 9), "uniform", seed=2**64 - 1, min=-(2**63), max=5)
    tilejit.scan(Tensor("bool", 9), Tensor("i64", 9), initial=0, combine="max")
    tilejit.sort(Tensor("i32", 9), out_values=Tensor("i64", 9), max_key=7, descending=True)
    tilejit.quantize(Tensor("f16", 2, 9), Tensor("e4m3", 2, 9), Tensor("f32", 2), scaling="row")
    tilejit.moe(
        Tensor("f16", 3, 64),
        Tensor("i64", 3, 2),
        Tensor("f32", 3, 2),
        *(Tensor("f16", 5, *shape) for shape in ((32, 64), (32, 64), (64, 32))),
        Tensor("f16", 3, 64),
        workspace=workspace,
    )
    moe = {"tokens": 3, "hidden": 64, "intermediate": 32, "experts": 5, "top_k": 2, "dtype": "f16"}
    assert recorded() == [
        {"op": "copy", "dtype": "e5m2", "out_dtype": "complex_f32"},
        {"op": "fill", "dtype": "i64", "pattern": "uniform"},
        {"op": "scan", "dtype": "bool", "out_dtype": "i64", "combine": "max"},
        {"op": "sort", "dtype": "i32", "value_dtype": "i64", "descending": True, "max_key": 7},
        {"op": "quantize", "dtype": "f16", "scaling": "row"},
        {"op": "moe", **moe},
    ]


def test_a_users_kernel_is_a_plan(capfd):
    plan = tilejit.Runtime().plan(
        {
            "op": "custom",
            "name": "twice",
            "tiles": {"Row": Distribution(coalesced=[512], threads=128, vector=4)},
            "parameters": [{"name": "x", "kind": "matrix", "dtype": "f32"}],
            "body": "Row<f32> r; load(r, x); for (f32& v : r) v *= 2; store(x, r);",
        }
    )
    plan.run({"grid_x": 1, "x": Tensor("f32", 512)})
    assert launches(capfd) == [("twice", "0", "0")]


def test_a_prepared_plan_loads_nothing_more():
    runtime = tilejit.Runtime()
    plan = runtime.plan({"op": "gemm", "m": range(1, 9), "n": 384, "k": 256, "dtype": "bf16"})
    plan.prepare(device=1)
    before = runtime.counters()
    assert before.loads > 0
    operands = dict(zip(("a", "b", "out"), gemm_tensors(device=(CUDA, 1)), strict=True))
    assert plan.workspace_bytes(operands) == 0
    plan.run(operands, sm_budget=8, overlap=False)
    assert runtime.counters() == before


def test_a_call_goes_to_its_tensors_device_and_tells_them_its_stream(capfd):
    tensors = gemm_tensors(device=(CUDA, 1))
    tilejit.gemm(*tensors)
    tilejit.gemm(*tensors, stream=64)
    assert [launch[1:] for launch in launches(capfd)] == [("1", "0"), ("1", "64")]
    assert tensors[0].streams == [1, 64]


def test_cupys_current_stream_is_used(monkeypatch, capfd):
    cuda = types.SimpleNamespace(get_current_stream=lambda d: types.SimpleNamespace(ptr=90 + d))
    monkeypatch.setitem(sys.modules, "cupy", types.SimpleNamespace(ndarray=Tensor, cuda=cuda))
    tilejit.gemm(*gemm_tensors(device=(CUDA, 1)))
    assert launches(capfd)[0][1:] == ("1", "91")


@pytest.mark.parametrize(("dtype", "size"), [("u8", 1), ("f16", 2), ("f32", 4), ("i64", 8)])
def test_cupys_negative_strides_are_restored(dtype, size, capfd):
    def as_cupy_exports(stride):
        return stride * size % 2**64 // size

    reversed_view = Tensor(dtype, 3, 5, strides=(as_cupy_exports(-5), as_cupy_exports(-1)))
    tilejit.copy(reversed_view, Tensor(dtype, 3, 5))
    tilejit.copy(Tensor(dtype, 3, 5), reversed_view)
    assert len(launches(capfd)) == 2
    with pytest.raises(tilejit.Error, match=r"\[3, 5\] with strides \[-5, -1\]"):
        tilejit.sort(reversed_view, Tensor(dtype, 4))


@pytest.mark.parametrize(
    "immutable", [JaxArray, lambda *shape: FlaggedTensor(*shape, is_read_only=True)]
)
def test_an_immutable_array_is_refused_only_as_an_output(immutable, capfd):
    a, b, out = immutable("bf16", 8, 256), immutable("bf16", 384, 256), gemm_tensors()[2]
    operands = {"dst": immutable("bf16", 384)}
    tilejit.gemm(a, b, out, epilogue="acc + dst", operands=operands, stream=64)
    assert (len(launches(capfd)), a.streams) == (1, [64])
    plan = tilejit.Runtime().plan({"op": "copy", "dtype": "bf16"})
    keys = Tensor("i32", 9)
    for name, call in [
        ("out", lambda: tilejit.gemm(a, b, immutable("bf16", 8, 384))),
        ("dst", lambda: tilejit.copy(b, tilejit.View(immutable("f16", 384, 256), "bf16"))),
        ("dst", lambda: plan.run({"src": a, "dst": immutable("bf16", 8, 256)})),
        ("out_keys", lambda: tilejit.sort(keys, immutable("i32", 9))),
        ("workspace", lambda: tilejit.scan(keys, keys, workspace=immutable("u8", 1 << 20))),
    ]:
        with pytest.raises(tilejit.Error, match=f"^{name}: .*, so it cannot be an output"):
            call()
    assert launches(capfd) == []


def test_a_writable_tensor_of_dlpack_1_is_an_output(capfd):
    tilejit.fill(FlaggedTensor("f32", 4, is_read_only=False), "constant", value=1)
    assert len(launches(capfd)) == 1


def test_a_call_outlasts_no_jax_array_unless_it_is_captured(monkeypatch, capfd):
    monkeypatch.setenv("MOCK_VERBOSE", "1")
    tilejit.copy(JaxArray("f32", 4), Tensor("f32", 4), stream=64)
    tilejit.copy(JaxArray("f32", 4), Tensor("f32", 4), stream=99)
    tilejit.copy(Tensor("f32", 4), Tensor("f32", 4), stream=65)
    assert re.findall(r"(launched|finished) .*stream (\d+)", capfd.readouterr().out) == [
        ("launched", "64"),
        ("finished", "64"),
        ("launched", "99"),
        ("launched", "65"),
    ]


def test_runtimes_share_the_kernels_that_the_driver_holds(monkeypatch, capfd):
    monkeypatch.setenv("MOCK_VERBOSE", "1")
    for _ in range(3):
        tilejit.Runtime().plan({"op": "custom", "name": "resident", "body": ";"}).prepare()
    assert capfd.readouterr().out.count("loaded a library") == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"b": Tensor("bf16", 384, 256, device=(CPU, 0))}, "b is on cpu, but must be on a CUDA"),
        ({"b": Tensor("bf16", 384, 256, device=(CUDA, 1))}, "a is on cuda:0 and b is on cuda:1"),
        ({"b": [[1.0]]}, "b is of type list"),
        ({"b": (1, 2)}, "b is of type tuple"),
        ({"b": 3}, "b is a number, but must be a tensor"),
        ({"b": None}, "b is missing"),
        ({"b": Tensor("e4m3_fnuz", 384, 256)}, "b: its DLPack dtype has code 11"),
        ({"b": tilejit.View(Tensor("u8", 384, 256), "bf16")}, "cannot be viewed as bf16"),
        ({"b": Tensor("bf16", 384, 255)}, r"b is \[384, 255\]"),
        ({"epilogue": "acc + x", "operands": {"x": 1 << 128}}, "x has more than 128 bits"),
        ({"epilogue": "acc + b", "operands": {"b": 1}}, "name is b, which is taken"),
        ({"epilogue": "acc + x", "operands": {"x": Tensor("bf16", 8)}}, r"x is \[8\].*\[N\]"),
        ({"sm_budget": -1}, "sm_budget is -1"),
    ],
)
def test_bad_arguments_are_named_and_launch_nothing(change, message, capfd):
    arguments = dict(zip(("a", "b", "out"), gemm_tensors(), strict=True)) | change
    with pytest.raises(tilejit.Error, match=message) as raised:
        tilejit.gemm(**arguments)
    assert raised.value.code == "invalid_argument"
    assert launches(capfd) == []


def test_a_call_gets_the_tuners_winner(tmp_path, monkeypatch, capfd):
    runtime = tilejit.Runtime(cache_dir=tmp_path)
    problem = {"op": "gemm", "m": 8, "n": 8192, "k": 8192, "dtype": "bf16"}
    tiles = [candidate["tile"] for candidate in runtime.explain(problem)["fastest_by_model"]]
    winner = next(tile for tile in tiles if tile != tiles[0])
    monkeypatch.setenv("MOCK_FAST", winner)
    assert runtime.tune(problem, candidates=6).improved == 1
    launches(capfd)
    tensors = (Tensor("bf16", rows, 8192) for rows in (5, 8192, 5))
    tilejit.gemm(*tensors, runtime=runtime)
    assert launches(capfd)[0][0] == f"tilejit_gemm_bf16_{winner}"


def test_a_split_k_takes_two_launches(capfd):
    tensors = Tensor("f16", 8, 7168), Tensor("f16", 64, 7168), Tensor("f16", 8, 64)
    tilejit.gemm(*tensors, split_k=True)
    assert ["sum_parts" in kernel for kernel, _, _ in launches(capfd)] == [False, True]


def test_a_misspelt_option_is_an_error():
    with pytest.raises(TypeError, match="overlapp"):
        tilejit.gemm(*gemm_tensors(), overlapp=False)


def test_a_miss_holds_the_entry_that_mends_it(tmp_path, capfd):
    runtime = tilejit.Runtime(cache_dir=tmp_path, on_miss="fail")
    with pytest.raises(tilejit.Error) as raised:
        tilejit.gemm(*gemm_tensors(), runtime=runtime)
    assert raised.value.code == "not_cached"
    entry = str(raised.value).splitlines()[-1]
    assert runtime.preload(entry).missing == tilejit.Manifest(entry).problems
    assert runtime.warm(entry).compiled > 0
    tilejit.gemm(*gemm_tensors(), runtime=runtime)
    assert len(launches(capfd)) == 1
