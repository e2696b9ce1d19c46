"""Times a Hugging Face language model's prefill, and its decoding from a CUDA graph."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import torch
from transformers import StaticCache


@dataclasses.dataclass
class Side:
    """Something to time, which returns logits."""

    run: Callable[[], torch.Tensor]
    prepare: Callable[[], None] = lambda: None

    def time(self, pause: float = 0.2) -> tuple[float, torch.Tensor]:
        self.prepare()
        torch.cuda.synchronize()
        time.sleep(pause)  # Lest one side heat the card for the other.
        start = time.perf_counter()
        logits = self.run()
        torch.cuda.synchronize()
        return time.perf_counter() - start, logits


def prefill(model: Any, tokens: torch.Tensor) -> Side:
    return Side(lambda: model(tokens, logits_to_keep=1).logits)


class Decoder:
    """Feeds a model the tokens that follow a prompt, one at a time."""

    def __init__(self, model: Any, tokens: torch.Tensor, prompt: int) -> None:
        self.model, self.tokens, self.prompt = model, tokens, prompt
        self.cache = StaticCache(config=model.config, max_cache_len=tokens.shape[1])
        self.slots = torch.arange(tokens.shape[1], device=tokens.device)
        self.position = torch.zeros(1, dtype=torch.long, device=tokens.device)
        self.restart()

    def forward(self, positions: torch.Tensor) -> torch.Tensor:
        # Transformers would wait for the GPU to make a mask of its own.
        mask = self.slots <= positions[:, None]
        if self.model.config._attn_implementation == "eager":  # It adds the mask to the scores.
            mask = mask.to(self.model.dtype).log()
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
        self.forward(self.slots[: self.prompt])
        self.position.fill_(self.prompt)

    def step(self) -> torch.Tensor:
        logits = self.forward(self.position)
        self.position += 1
        return logits

    def capture(self) -> Side:
        """Captures one step. The result replays it to the end, and gives the last logits."""
        self.step()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            logits = self.step()

        def decode() -> torch.Tensor:
            for _ in range(self.prompt, len(self.slots)):
                graph.replay()
            return logits

        return Side(decode, self.restart)


def difference(logits: torch.Tensor, reference: torch.Tensor) -> float:
    """The norm of the difference over that of the reference."""
    return round(float((logits.float() - reference.float()).norm() / reference.float().norm()), 5)


def random_tokens(model: Any, batch: int, length: int) -> torch.Tensor:
    return torch.randint(model.config.vocab_size, (batch, length), device=model.device)
