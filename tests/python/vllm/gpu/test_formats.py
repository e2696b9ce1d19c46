"""Each checkpoint in an eager engine, against stock vLLM."""

import json
import re

import pytest
from catalog import CHECKPOINTS
from comparison import assert_matches, assert_taken
from engines import STOCK, Engine, cases

WARMED = ("bf16", "gptq", "fp8-dynamic", "moe")
EAGER = {
    name: Engine(name, name, ("measure", "random_lengths", "describe"), warmed=True)
    if name in WARMED
    else Engine(name, name)
    for name in STOCK
}

# With FP8 activations the weights are not packed, and the report names the scaling.
FP8 = {"e4m3_channel": "fp8_row", "e4m3_tensor": "fp8_tensor", "e4m3_block": "fp8_block"}


@pytest.mark.parametrize(("engine", "stock"), cases(*((EAGER[n], STOCK[n]) for n in STOCK)))
def test_log_probabilities_match_stock_vllms(engine, stock):
    assert_matches(engine["measure"], stock)


@pytest.mark.parametrize("engine", cases(*EAGER.values()))
def test_the_layers_are_taken_in_the_checkpoints_format(engine):
    assert_taken(engine)
    checkpoint = CHECKPOINTS[engine.checkpoint]
    blocks = json.loads((checkpoint.stored / "config.json").read_text())["num_hidden_layers"]
    taken = engine["describe"]["taken"]
    last = [it for name, it in taken.items() if re.search(r"down_proj$|experts$", name)]
    assert last == [FP8.get(checkpoint.format, checkpoint.format or "bf16")] * blocks
    assert engine.log.count("tilejit: layers taken") == 1


@pytest.mark.parametrize("stock", cases(STOCK["bf16"]))
def test_nothing_is_taken_without_the_variable(stock):
    assert stock["measure"]
    assert "tilejit:" not in stock.log


@pytest.mark.parametrize("engine", cases(*(EAGER[name] for name in WARMED)))
def test_nothing_compiles_after_warming_for_the_model(engine):
    asked, generated = zip(*engine["random_lengths"], strict=True)
    assert generated == asked
    assert engine["describe"]["compiled"] == 0
