"""The configs that the formats' own libraries write. These tests need no GPU."""

import pytest
from catalog import CHECKPOINTS, QUANTIZED

import tilejit


@pytest.mark.parametrize("name", QUANTIZED)
def test_a_manifest_has_the_checkpoints_format_and_no_other(name):
    checkpoint = CHECKPOINTS[name]
    manifest = tilejit.Manifest.from_model(checkpoint.stored, weight_only=True)
    problems = manifest.problems
    formats = {each.get("b_format") or each.get("weight_format") for each in problems}
    assert formats - {None} == {checkpoint.format}


@pytest.mark.parametrize(
    ("name", "scaling"),
    [("fp8-dynamic", "row"), ("fp8-static", "tensor"), ("fp8-block", "block")],
)
def test_an_fp8_manifest_has_the_checkpoints_scaling(name, scaling):
    manifest = tilejit.Manifest.from_model(CHECKPOINTS[name].stored)
    problems = manifest.problems
    assert {each.get("scaling") for each in problems if each["op"] == "gemm"} == {None, scaling}
