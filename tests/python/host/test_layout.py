import json
from pathlib import Path

import pytest

import tilejit
from tilejit import layout
from tilejit.layout import Distribution, Layout, Swizzle


def rows_of(name):
    return map(json.loads, (Path(__file__).parents[2] / "data" / name).read_text().splitlines())


def test_the_algebra_matches_the_recorded_vectors():
    checked = set()
    for row in rows_of("layout_vectors.jsonl"):
        op, (first, *rest) = row["op"], row["args"]
        if op in ("size", "cosize"):
            assert getattr(Layout(first), op) == row["result"]
        elif op in ("coalesce", "composition", "logical_divide", "logical_product"):
            got, wanted = getattr(layout, op)(*map(Layout, (first, *rest))), Layout(row["result"])
            assert layout.coalesce(got) == layout.coalesce(wanted)
        checked.add(op)
    assert len(checked) == 10


def test_a_layout_is_a_value_and_a_function():
    tile = Layout(((2, 2), 8), ((8, 16), 1))
    assert (tile.shape, tile.stride) == (((2, 2), 8), ((8, 16), 1))
    assert {tile} == {Layout("((_2, 2), 8) : ((8, 16), 1)")}
    assert tile(3, 2) == tile(((1, 1), 2)) == tile(11) == 26
    assert all(tile(layout.right_inverse(tile)(i)) == i for i in range(32))
    assert all(layout.left_inverse(tile)(tile(i)) == i for i in range(32))
    assert layout.complement(Layout(4, 2), 16) == Layout((2, 2), (1, 8))
    with pytest.raises(tilejit.Error):
        Layout((4, 8), (1,))


def test_a_distribution_its_slices_and_its_bank_conflicts():
    tile = Distribution(h=[[2, 8], [4, 2]], p=[[[1, 1], [2, 0]]], y=[[1, 0], [2, 1]])
    assert (tile.extents, tile.threads, tile.slots) == ((16, 8), 32, 4)
    assert tile.coordinate(5, 2) == (9, 2)
    assert tile.layout((8, 1))(5, 2) == 74
    lower = tile.slice((8, 0), (-1, -1))
    assert (lower.distribution.extents, lower.slots, lower.window) == ((8, 8), [2, 3], [True, True])

    sums, rows = Distribution(wgmma_accumulator=64), Layout((64, 64), (64, 1))
    assert sums.shared_access(rows, "bf16").bank_conflicts == 8
    assert sums.shared_access(f"{Swizzle(3, 3, 3)} o {rows}", "bf16").bank_conflicts == 1


def test_the_tensor_map_checker_matches_the_driver():
    for row in rows_of("tensor_map_verdicts.jsonl"):
        assert (layout.why_tensor_map_refused(row) is None) == row["accepted"]
