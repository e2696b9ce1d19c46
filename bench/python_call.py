"""Prints the host time of a GEMM call from Python, beside PyTorch's own, as JSON."""

import json
import statistics
import time
from collections.abc import Callable

import torch

import tilejit
import tilejit.torch

BURST = 100  # Too few to fill the launch queue.
ROUNDS = 50


def microseconds(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(BURST):
        call()
    return (time.perf_counter() - start) / BURST * 1e6


def compare(m: int) -> dict[str, float]:
    x, w, out = (
        torch.randn(rows, 4096, dtype=torch.bfloat16, device="cuda") for rows in (m, 4096, m)
    )
    transposed = w.T
    calls: dict[str, Callable[[], object]] = {
        "tilejit.gemm": lambda: tilejit.gemm(x, w, out),
        "torch.mm": lambda: torch.mm(x, transposed, out=out),
        "tilejit.torch.linear": lambda: tilejit.torch.linear(x, w),
        "torch.nn.functional.linear": lambda: torch.nn.functional.linear(x, w),
    }
    turns = [[microseconds(call) for call in calls.values()] for _ in range(ROUNDS)]
    medians = (round(statistics.median(times), 2) for times in zip(*turns, strict=True))
    return {"m": m} | dict(zip(calls, medians, strict=True))


if __name__ == "__main__":
    with torch.no_grad():
        print(json.dumps({"gpu": torch.cuda.get_device_name(), "us": [compare(16), compare(512)]}))
