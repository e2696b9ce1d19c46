"""How near the plug-in's log-probabilities must be to stock vLLM's.

Two right engines differ, because they round at different places. Stock vLLM's mean distance from
the same weights in float32 measures that noise, for this model, format and text. An engine with as
much noise, all independent, would be √2 times as far from stock vLLM. Twice as far is allowed,
which leaves room for the error of a mean over a few hundred tokens.
"""

import re
import statistics

from catalog import CHECKPOINTS


def distance(first, second):
    return statistics.fmean(abs(a - b) for a, b in zip(first, second, strict=True))


def tolerance(stock):
    exact = CHECKPOINTS[stock.adapter or stock.checkpoint].exact
    noise = distance(stock["measure"]["together"], exact)
    # If stock vLLM misread the checkpoint, any result would pass.
    spread = distance(exact, [statistics.fmean(exact)] * len(exact))
    assert noise < spread / 4, f"{stock.name} is no reference"
    return 2 * noise


def assert_matches(measured, stock):
    expected, allowed = stock["measure"], tolerance(stock)
    distances = {
        "together": distance(measured["together"], expected["together"]),
        "alone": distance(measured["alone"], expected["alone"]),
        "decoded": distance(measured["decoded"], measured["rescored"]),
    }
    print(f"allowed {allowed:.4f}", *(f"{key} {value:.4f}" for key, value in distances.items()))
    assert all(each <= allowed for each in distances.values()), (distances, allowed)


def assert_taken(engine):
    """Every layer but a router is ours, and our kernels ran both in the prefill and in decoding."""
    described = engine["describe"]
    left = {k: v for k, v in described["left"].items() if not re.search(r"\.(gate|router)$", k)}
    assert left == {}
    assert {"attention", "rope"} <= set(described["others"].values())
    assert described["launches"] > 2 * len(described["taken"]) > 0
