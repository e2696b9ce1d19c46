"""Adapters, and weights that are reloaded or put to sleep, as in reinforcement learning."""

import pytest
from catalog import CHECKPOINTS
from comparison import assert_matches, assert_taken, distance, tolerance
from engines import STOCK, Engine, cases

LORA = {"adapter": "lora", "arguments": {"enable_lora": True, "max_lora_rank": 8}}
ADAPTED = Engine("lora", "bf16", **LORA)
STOCK_ADAPTED = Engine("stock-lora", "bf16", ("measure",), plugin=False, **LORA)

# These start with dummy weights, so a reload changes every one. Their graphs hold addresses.
TRAINED = [
    Engine(
        f"reloaded-{name}",
        name,
        ("reload", "describe", "sleep_1", "sleep_2"),
        compilation={
            "mode": 0,
            "cudagraph_mode": "FULL_DECODE_ONLY",
            "cudagraph_capture_sizes": [1, 8],
        },
        arguments={
            "load_format": "dummy",
            "enable_sleep_mode": True,
            # vLLM asserts that the GPU has more free memory after a sleep, whatever others took.
            "kv_cache_memory_bytes": 4 << 30,
        },
    )
    for name in ("bf16", "gptq", "moe-fp8-block")
]


@pytest.mark.parametrize(("engine", "stock"), cases((ADAPTED, STOCK_ADAPTED)))
def test_an_adapter_gives_stock_vllms_log_probabilities(engine, stock):
    assert distance(CHECKPOINTS["lora"].exact, CHECKPOINTS["bf16"].exact) > 4 * tolerance(stock)
    assert_matches(engine["measure"], stock)
    assert_taken(engine)


@pytest.mark.parametrize(("engine", "stock"), cases(*((e, STOCK[e.checkpoint]) for e in TRAINED)))
def test_reloaded_weights_are_used(engine, stock):
    assert_matches(engine["reload"], stock)
    assert_taken(engine)


@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize("engine", cases(*TRAINED))
def test_sleeping_and_waking_changes_no_bit(engine, level):
    assert engine[f"sleep_{level}"] == engine["reload"]
