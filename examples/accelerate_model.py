"""Runs a Hugging Face language model with and without tilejit, and compares logits and speed.

    python examples/accelerate_model.py MODEL
    torchrun --nproc-per-node 2 examples/accelerate_model.py MODEL --cache-dir SHARED

MODEL is a checkpoint's folder, or a config.json for random weights. It prints one line of JSON for
each process. It needs Transformers 5.
"""

import argparse
import copy
import dataclasses
import json
import os
import statistics
import sys
from pathlib import Path
from typing import Any

import torch
from measuring import Decoder, Side, difference, prefill, random_tokens
from transformers import AutoConfig, AutoModelForCausalLM

import tilejit
import tilejit.torch

STEPS = 32
ROUNDS = 5


def load_model(path: Path) -> Any:
    if path.is_dir() and (any(path.glob("*.safetensors")) or any(path.glob("*.bin"))):
        return AutoModelForCausalLM.from_pretrained(path, dtype="auto").eval().cuda()
    with torch.device("cuda"):
        return AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(path)).eval()


def twin_of(model: Any) -> Any:
    """Other modules over the same weights, so that both sides can take turns."""
    shared = {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers())}
    return copy.deepcopy(model, shared)


def compare(stock: Side, fast: Side, tokens: int) -> dict[str, float]:
    reference, logits = stock.time()[1].clone(), fast.time()[1]
    report = {"logit_difference": difference(logits, reference)}
    turns = [(stock.time()[0], fast.time()[0]) for _ in range(ROUNDS)]
    stock_seconds, fast_seconds = map(statistics.median, zip(*turns, strict=True))
    return report | {
        "stock_tokens_per_second": round(tokens / stock_seconds, 1),
        "tilejit_tokens_per_second": round(tokens / fast_seconds, 1),
        "speed": round(stock_seconds / fast_seconds, 3),
    }


def compare_prefill(stock: Any, fast: Any, length: int) -> dict[str, float]:
    tokens = random_tokens(stock, 1, length)
    return compare(prefill(stock, tokens), prefill(fast, tokens), length)


def compare_decode(stock: Any, fast: Any, batch: int, context: int) -> dict[str, float]:
    tokens = random_tokens(stock, batch, context + STEPS)
    first, second = (Decoder(model, tokens, context).capture() for model in (stock, fast))
    # What rounding alone does: stock PyTorch's decode against its own prefill of the same tokens.
    own = difference(first.time()[1], prefill(stock, tokens).run())
    return compare(first, second, batch * STEPS) | {"stock_own_difference": own}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("--cache-dir", type=Path, help="default: tilejit's own")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 16], help="default: 1 16")
    parser.add_argument("--prefill", type=int, default=4096, help="tokens (default: 4096)")
    parser.add_argument("--context", type=int, default=128, help="of decoding (default: 128)")
    arguments = parser.parse_args()
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
    torch.manual_seed(0)

    runtime = tilejit.Runtime(cache_dir=arguments.cache_dir)
    tilejit.set_default_runtime(runtime)
    stock = load_model(arguments.model)
    fast = tilejit.torch.accelerate(twin_of(stock))

    # A build machine can do the compiling, with `tilejit warm --model MODEL --layout transformers`.
    most_tokens = max(arguments.prefill, max(arguments.batches) * arguments.context)
    warmed = tilejit.torch.warm(fast, max_tokens=most_tokens)
    if warmed.failures:
        sys.exit("\n".join(warmed.failures))
    compiles = runtime.counters().compiles

    with torch.no_grad():
        report = {
            "gpu": torch.cuda.get_device_name(),
            "share_of_weights": round(tilejit.torch.report(fast).share, 3),
            "warm_up": dataclasses.asdict(warmed),
            "prefill": compare_prefill(stock, fast, arguments.prefill),
            "decode": {
                batch: compare_decode(stock, fast, batch, arguments.context)
                for batch in arguments.batches
            },
            "compiles_while_serving": runtime.counters().compiles - compiles,
        }
    sys.stdout.write(json.dumps(report) + "\n")


if __name__ == "__main__":
    try:
        main()
    except tilejit.Error as error:
        sys.exit(f"tilejit: {error}")
