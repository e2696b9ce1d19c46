"""Times ViT-Base and BERT-Base in eager mode, which waits for the host, with and without tilejit.

The weights are random, in bf16. Each result is a line of JSON.
"""

import copy
import json
import statistics
import time
from typing import Any

import torch
from transformers import AutoConfig, AutoModel

from tilejit.torch import accelerate

ROUNDS = 40
TOKENS = 128


def milliseconds(model: Any, given: torch.Tensor) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    model(given)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e3


def input_of(family: str, batch: int) -> torch.Tensor:
    if family == "vit":
        return torch.randn(batch, 3, 224, 224, dtype=torch.bfloat16)
    return torch.randint(1000, (batch, TOKENS))


def compare(family: str) -> None:
    stock = AutoModel.from_config(AutoConfig.for_model(family), dtype=torch.bfloat16).eval().cuda()
    ours = copy.deepcopy(stock)
    accelerate(ours)
    for batch in (1, 8):
        given = input_of(family, batch).cuda()
        turns = [[milliseconds(model, given) for model in (stock, ours)] for _ in range(ROUNDS)]
        before, after = (round(statistics.median(times), 3) for times in zip(*turns, strict=True))
        times = {"stock_ms": before, "tilejit_ms": after, "speed": round(before / after, 3)}
        print(json.dumps({"model": family, "batch": batch} | times), flush=True)


if __name__ == "__main__":
    with torch.no_grad():
        compare("vit")
        compare("bert")
