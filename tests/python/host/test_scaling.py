"""Which kernel an FP8 call gets, when its scales could be read in several ways."""

import re

import pytest
from dlpack import Tensor

import tilejit


def call(runtime, m, a_scales, b_scales, **keywords):
    tensors = Tensor("e4m3", m, 128), Tensor("e4m3", 128, 128), Tensor("bf16", m, 128)
    scales = {"a_scales": Tensor("f32", *a_scales), "b_scales": Tensor("f32", *b_scales)}
    tilejit.gemm(*tensors, **scales, runtime=runtime, **keywords)


def scalings(capfd):
    return re.findall(r"launched tilejit_gemm_e4m3_([a-z]+)_", capfd.readouterr().out)


@pytest.mark.parametrize(
    ("warmed", "m", "a_scales", "b_scales"),
    [
        ("row", 1, (1, 1), (1,)),
        ("row", 8, (), ()),
        ("row", 8, (8, 1), (1, 1)),
        ("block", 8, (8, 1), (1, 1)),
        ("block", 1, (1, 1), (1, 1)),
    ],
)
def test_a_kernel_that_was_warmed_for_any_reading_serves(
    tmp_path, capfd, warmed, m, a_scales, b_scales
):
    problem = {"op": "gemm", "m": "1..8", "n": 128, "k": 128, "dtype": "e4m3", "scaling": warmed}
    assert not tilejit.Runtime(cache_dir=tmp_path).warm(problem).failures
    for on_miss in ("fail", "compile"):
        runtime = tilejit.Runtime(cache_dir=tmp_path, on_miss=on_miss)
        for _ in range(2):
            call(runtime, m, a_scales, b_scales)
        assert scalings(capfd) == [warmed, warmed]
        assert runtime.counters().compiles == 0


def test_a_stated_scaling_is_kept_or_refused(capfd):
    call(None, 8, (8, 1), (1, 1), scaling="block")
    assert scalings(capfd) == ["block"]
    with pytest.raises(tilejit.Error, match=r"a_scales is \[8, 1\], but must be one element"):
        call(None, 8, (8, 1), (1, 1), scaling="tensor")
    with pytest.raises(tilejit.Error, match="one of tensor, row, block"):
        call(None, 8, (8, 1), (1, 1), scaling="rows")
    with pytest.raises(tilejit.Error, match="bf16, which has no scales"):
        tilejit.gemm(*(Tensor("bf16", 8, 8) for _ in range(3)), scaling="row")


def test_scale_fmt_reaches_the_problem(recorded):
    x, out, scales = Tensor("bf16", 8, 128), Tensor("e4m3", 8, 128), Tensor("f32", 8, 1)
    tilejit.quantize(x, out, scales, scale_fmt="ue8m0")
    tilejit.gemm(x, Tensor("bf16", 128, 128), out, out_scales=scales, scale_fmt="ue8m0")
    assert [problem["scale_fmt"] for problem in recorded()] == ["ue8m0", "ue8m0"]
