"""Engines that are compiled, with full CUDA graphs for decoding and piecewise ones for the rest."""

import pytest
from comparison import assert_matches, assert_taken
from engines import GRAPHS, STOCK, Engine, cases

STEPS = ("measure", "compilation", "describe")

# The tiny model compiles soonest, and these must take turns.
FIRST = Engine("stock-compiled", "moe", ("compilation",), plugin=False, compilation=GRAPHS)
AGAIN = Engine(
    "stock-again", "moe", ("compilation",), plugin=False, compilation=GRAPHS, after=FIRST
)
AFTER = Engine("compiled-moe", "moe", STEPS, compilation=GRAPHS, after=FIRST)
COMPILED = [
    AFTER,
    *(
        Engine(f"compiled-{n}", n, STEPS, compilation=GRAPHS)
        for n in ("bf16", "gptq", "fp8-dynamic")
    ),
]


@pytest.mark.parametrize(("engine", "stock"), cases(*((e, STOCK[e.checkpoint]) for e in COMPILED)))
def test_log_probabilities_match_stock_vllms(engine, stock):
    assert_matches(engine["measure"], stock)


@pytest.mark.parametrize("engine", cases(*COMPILED))
def test_our_kernels_run_in_compiled_graphs(engine):
    assert_taken(engine)
    compilation = engine["compilation"]
    assert compilation["graphs"] == "FULL_AND_PIECEWISE"
    assert compilation["num_backend_compilations"] > 0
    assert (
        compilation["num_cudagraph_captured"] > compilation["num_piecewise_capturable_graphs_seen"]
    )


@pytest.mark.parametrize(("engine", "first", "again"), cases((AFTER, FIRST, AGAIN)))
def test_a_stock_compile_cache_is_not_reused(engine, first, again):
    assert again["compilation"]["cache"] == first["compilation"]["cache"]
    assert again["compilation"]["num_compiled_artifacts_loaded"] > 0

    assert engine["compilation"]["cache"] != first["compilation"]["cache"]
    assert engine["compilation"]["num_compiled_artifacts_loaded"] == 0
