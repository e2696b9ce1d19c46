"""With VLLM_BATCH_INVARIANT=1."""

import pytest
from comparison import assert_matches, assert_taken
from engines import GRAPHS, STOCK, Engine, cases


def invariant(name, checkpoint, **options):
    steps = ("measure", "in_batches", "describe")
    return Engine(name, checkpoint, steps, environment={"VLLM_BATCH_INVARIANT": "1"}, **options)


ENGINES = [
    invariant("invariant-compiled-bf16", "bf16", compilation=GRAPHS),
    *(invariant(f"invariant-{name}", name) for name in ("bf16", "gptq", "fp8-dynamic", "moe")),
]


@pytest.mark.parametrize("engine", cases(*ENGINES))
def test_a_requests_bits_are_the_same_alone_and_in_any_batch(engine):
    batches = engine["in_batches"]
    assert [size for size, logprobs in batches.items() if logprobs != batches["1"]] == []
    assert engine["measure"]["together"] == engine["measure"]["alone"]


@pytest.mark.parametrize("engine", cases(*ENGINES))
def test_decoded_tokens_have_the_same_bits_when_they_are_fed_back_as_a_prompt(engine):
    assert engine["measure"]["decoded"] == engine["measure"]["rescored"]


@pytest.mark.parametrize(("engine", "stock"), cases(*((e, STOCK[e.checkpoint]) for e in ENGINES)))
def test_our_kernels_run_and_match_stock_vllms(engine, stock):
    assert_matches(engine["measure"], stock)
    assert_taken(engine)
