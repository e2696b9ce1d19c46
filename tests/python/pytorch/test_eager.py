"""What PyTorch learns of a call that no graph records."""

import pytest
import torch
from machine import DEVICE, integers, product, zeros
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode

import tilejit
from tilejit.torch import gated_linear, linear

F32, FP8 = torch.float32, torch.float8_e4m3fn


def workspace():
    return zeros(1 << 22, dtype=torch.uint8)


def every_op():
    """Each op's function, its inputs and its outputs."""
    a, b, ids = integers(8, 128), integers(128, 128), zeros(8, dtype=torch.int32)
    experts = {name: integers(2, 128, 128) for name in ("gate", "up", "down")}
    routed = {"tokens": a, "expert_ids": ids[:, None], "router_weights": zeros(8, 1, dtype=F32)}
    ordered = {name: torch.zeros_like(ids) for name in ("out_keys", "out_values")}
    fp8, scales = zeros(8, 128, dtype=FP8), zeros(8, 1, dtype=F32)
    return [
        (tilejit.gemm, {"a": a, "b": b}, {"out": zeros(8, 128)}),
        (
            tilejit.gemm,
            {"a": a, "b": b},
            {"out": fp8, "out_scales": scales, "workspace": workspace()},
        ),
        (tilejit.copy, {"src": a}, {"dst": zeros(8, 128)}),
        (tilejit.fill, {"pattern": "constant", "value": 1}, {"out": zeros(8)}),
        (tilejit.scan, {"x": ids}, {"out": torch.zeros_like(ids), "workspace": workspace()}),
        (
            tilejit.sort,
            {"keys": ids, "max_key": 7},
            ordered | {"starts": zeros(9, dtype=torch.int32), "workspace": workspace()},
        ),
        (tilejit.quantize, {"x": a}, {"out": fp8, "scales": scales}),
        (tilejit.moe, routed | experts, {"out": zeros(8, 128), "workspace": workspace()}),
    ]


class Spy(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        if operator.namespace == "tilejit":
            self.calls.append((operator, arguments))
        return operator(*arguments, **keywords or {})


def test_a_call_changes_the_version_of_its_outputs_alone():
    for function, inputs, outputs in every_op():
        tensors = {name: t for name, t in (inputs | outputs).items() if torch.is_tensor(t)}
        before = {name: tensor._version for name, tensor in tensors.items()}
        function(**inputs, **outputs)
        assert {n for n, tensor in tensors.items() if tensor._version > before[n]} == set(outputs)


def test_every_op_passes_opcheck():
    for function, inputs, outputs in every_op():
        with Spy() as spy:
            function(**inputs, **outputs)
        [(operator, arguments)] = spy.calls
        assert {id(tensor) for tensor in arguments[4]} == {id(t) for t in outputs.values()}
        # opcheck cannot compare FP8 tensors, so it gets their bytes.
        if outputs.get("out", zeros()).dtype == FP8:
            outputs["out"] = tilejit.View(outputs["out"].view(torch.uint8), "e4m3")
            with Spy() as spy:
                function(**inputs, **outputs)
            [(operator, arguments)] = spy.calls
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def test_linear_passes_opcheck():
    x, w, bias = integers(2, 3, 64), integers(16, 64), integers(16)
    for arguments in [(x, w, bias, None, None, ""), (x, w, None, w, bias, "relu")]:
        report = torch.library.opcheck(torch.ops.tilejit.linear.default, arguments)
        assert set(report.values()) == {"SUCCESS"}


@pytest.mark.parametrize("wrap", [lambda t: t, lambda t: t[1:], lambda t: tilejit.View(t, "bf16")])
def test_autograd_refuses_a_saved_tensor_that_was_overwritten(wrap):
    saved = integers(4)
    loss = (integers(4).requires_grad_() * saved).sum()
    tilejit.fill(wrap(saved), "constant", value=1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_an_epilogues_operand_is_an_input_whatever_its_name():
    bias = integers(16)
    before = bias._version
    tensors = integers(8, 64), integers(16, 64), zeros(8, 16)
    tilejit.gemm(*tensors, epilogue="acc + scales", operands={"scales": bias})
    assert bias._version == before


def test_inference_tensors_have_no_version_to_change():
    with torch.inference_mode():
        out = zeros(4)
        tilejit.fill(out, "constant", value=1)
    tilejit.fill(out[2:], "constant", value=2)
    assert out.tolist() == [1, 1, 2, 2]


def test_a_call_that_nothing_watches_skips_the_dispatcher():
    a, b, out = integers(8, 64), torch.nn.Parameter(integers(16, 64)), zeros(8, 16)
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.no_grad(), torch.profiler.profile(activities=activities) as profile:
        tilejit.gemm(a, b, out)
        linear(a, b)
        with Spy():
            tilejit.copy(out, zeros(8, 16))
    names = {event.name for event in profile.events() if event.name.startswith("tilejit")}
    assert names == {"tilejit::launch"}


def test_a_subclass_sees_the_operator():
    seen = []

    class Logged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, arguments=(), keywords=None):
            seen.append(str(function))
            return super().__torch_function__(function, types, arguments, keywords)

    a, b, bias = integers(8, 64), integers(16, 64), integers(16).as_subclass(Logged)
    with torch.no_grad():
        linear(a, b, bias)
        tilejit.gemm(a, b, zeros(8, 16), epilogue="acc + bias", operands={"bias": bias})
    assert {"tilejit.linear.default", "tilejit.launch.default"} <= set(seen)


def test_a_mode_that_records_nothing_allows_a_stream():
    a, b, out = integers(8, 64), integers(16, 64), zeros(8, 16)
    with torch.device(DEVICE):
        tilejit.gemm(a, b, out, stream=0)
    assert torch.equal(out, product(a, b))


@pytest.mark.skipif(DEVICE == "cuda", reason="it reads the mock driver's output")
def test_a_named_stream_waits_for_pytorchs_unless_it_is_captured(monkeypatch, capfd):
    monkeypatch.setenv("MOCK_VERBOSE", "1")
    for stream in (0, 64, 99):
        tilejit.copy(zeros(4), zeros(4), stream=stream)
    waits = [line for line in capfd.readouterr().out.splitlines() if "stream" in line]
    assert waits == ["recorded stream 0", "held back stream 64"]


def test_transforms_are_right_or_refused():
    x, w = integers(3, 8, 64), integers(16, 64)
    with torch.no_grad():
        assert torch.equal(torch.vmap(lambda each: linear(each, w))(x), product(x, w))
    with pytest.raises(RuntimeError, match="tilejit::launch"):
        torch.vmap(tilejit.copy)(x, torch.empty_like(x))
    with forward_ad.dual_level(), pytest.raises(tilejit.Error, match="src: it requires a gradient"):
        tilejit.copy(forward_ad.make_dual(w, w), torch.empty_like(w))


def test_a_weight_on_the_meta_device_is_an_error():
    with pytest.raises(tilejit.Error, match="and meta, but must be on one device"):
        linear(integers(8, 64), integers(16, 64).to("meta"))


@pytest.fixture
def autocast():
    """`torch.autocast` turns itself off if there is no GPU."""
    torch.set_autocast_dtype("cuda", torch.bfloat16)
    torch.set_autocast_enabled("cuda", True)
    yield
    torch.set_autocast_enabled("cuda", False)
    torch.set_autocast_dtype("cuda", torch.float16)


def test_autocast_lowers_only_what_pytorch_does(autocast):
    x, w = integers(8, 64, dtype=F32), integers(16, 64, dtype=F32)
    assert torch.equal(linear(x, w), product(x, w))
    fine, w = x.double() + 2**-30, w.double()
    assert torch.equal(linear(fine, w), fine @ w.T)
    assert torch.equal(gated_linear(fine, w, w, activation="relu"), (fine @ w.T).relu() ** 2)
    for wrong, name in [(w, "f64"), (w.int(), "i32")]:
        with pytest.raises(tilejit.Error, match=name):
            linear(x, wrong)
