"""Runs a Hugging Face Llama or Qwen model with and without tilejit, and compares logits and speed.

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
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, StaticCache

import tilejit
import tilejit.torch

PROMPT = 128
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


class Decoder:
    """One captured step of decoding, which is fed the tokens that follow a prompt."""

    def __init__(self, model: Any, tokens: torch.Tensor) -> None:
        self.model, self.tokens = model, tokens
        self.cache = StaticCache(config=model.config, max_cache_len=PROMPT + STEPS)
        self.slots = torch.arange(PROMPT + STEPS, device="cuda")
        self.position = torch.zeros(1, dtype=torch.long, device="cuda")
        self.restart()
        self.step()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.logits = self.step()

    def forward(self, positions: torch.Tensor) -> torch.Tensor:
        # Transformers would wait for the GPU to make a mask of its own.
        mask = self.slots <= positions[:, None]
        logits: torch.Tensor = self.model(
            self.tokens.index_select(1, positions),
            attention_mask=mask.expand(len(self.tokens), 1, -1, -1),
            position_ids=positions[None],
            cache_position=positions,
            past_key_values=self.cache,
            logits_to_keep=1,
        ).logits
        return logits

    def restart(self) -> None:
        self.cache.reset()
        self.forward(self.slots[:PROMPT])
        self.position.fill_(PROMPT)

    def step(self) -> torch.Tensor:
        logits = self.forward(self.position)
        self.position += 1
        return logits

    def decode(self) -> torch.Tensor:
        """Returns the last step's logits."""
        for _ in range(STEPS):
            self.graph.replay()
        return self.logits


@dataclasses.dataclass
class Side:
    run: Callable[[], torch.Tensor]
    prepare: Callable[[], None] = lambda: None

    def time(self) -> tuple[float, torch.Tensor]:
        self.prepare()
        torch.cuda.synchronize()
        time.sleep(0.2)  # Lest one side heat the card for the other.
        start = time.perf_counter()
        logits = self.run()
        torch.cuda.synchronize()
        return time.perf_counter() - start, logits


def difference(logits: torch.Tensor, reference: torch.Tensor) -> float:
    """The norm of the difference over that of the reference."""
    return round(float((logits.float() - reference.float()).norm() / reference.float().norm()), 5)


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


def random_tokens(model: Any, batch: int, length: int) -> torch.Tensor:
    return torch.randint(model.config.vocab_size, (batch, length), device="cuda")


def compare_prefill(stock: Any, fast: Any, length: int) -> dict[str, float]:
    tokens = random_tokens(stock, 1, length)
    return compare(
        Side(lambda: stock(tokens, logits_to_keep=1).logits),
        Side(lambda: fast(tokens, logits_to_keep=1).logits),
        length,
    )


def compare_decode(stock: Any, fast: Any, batch: int) -> dict[str, float]:
    tokens = random_tokens(stock, batch, PROMPT + STEPS)
    first, second = Decoder(stock, tokens), Decoder(fast, tokens)
    sides = Side(first.decode, first.restart), Side(second.decode, second.restart)
    report = compare(*sides, batch * STEPS)
    # What rounding alone does: stock PyTorch's decode against its own prefill of the same tokens.
    own = difference(first.logits, stock(tokens, logits_to_keep=1).logits)
    return report | {"stock_own_difference": own}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("--cache-dir", type=Path, help="default: tilejit's own")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 16], help="default: 1 16")
    parser.add_argument("--prefill", type=int, default=4096, help="tokens (default: 4096)")
    arguments = parser.parse_args()
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
    torch.manual_seed(0)

    # A build machine can do this step, with `tilejit warm --model MODEL --layout transformers`.
    most_tokens = max(arguments.prefill, max(arguments.batches) * PROMPT)
    manifest = tilejit.Manifest.from_model(
        arguments.model, max_tokens=most_tokens, layout="transformers"
    )
    warmed = tilejit.Runtime(cache_dir=arguments.cache_dir).warm(manifest)
    if warmed.failures:
        sys.exit("\n".join(warmed.failures))

    runtime = tilejit.Runtime(cache_dir=arguments.cache_dir, on_miss="fail")
    tilejit.set_default_runtime(runtime)
    runtime.preload(manifest)
    stock = load_model(arguments.model)
    fast = tilejit.torch.accelerate(twin_of(stock))

    with torch.no_grad():
        report = {
            "gpu": torch.cuda.get_device_name(),
            "warm_up": dataclasses.asdict(warmed),
            "prefill": compare_prefill(stock, fast, arguments.prefill),
            "decode": {batch: compare_decode(stock, fast, batch) for batch in arguments.batches},
            "compiles_while_serving": runtime.counters().compiles,
        }
    sys.stdout.write(json.dumps(report) + "\n")


if __name__ == "__main__":
    try:
        main()
    except tilejit.Error as error:
        sys.exit(f"tilejit: {error}")
