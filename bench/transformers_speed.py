"""Times whole Hugging Face models with random weights: decoding from a CUDA graph, and prefill.

The mixtures of experts are set against the fastest of Transformers' ways to compute experts, and
Llama in int4 against tilejit's own bf16. Each result is printed at once, as a line of JSON.
"""

import argparse
import contextlib
import dataclasses
import gc
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM

import tilejit
from tilejit.torch import accelerate, report, restore
from tilejit.torch._loading._finding import find_quantised
from tilejit.torch._loading._swapping import swap_modules
from tilejit.torch._warm import problems_of

EXAMPLES = Path(__file__).parents[1] / "examples"
sys.path.insert(0, str(EXAMPLES))

from measuring import Decoder, difference, prefill, random_tokens  # noqa: E402

DEVICE = "cuda"
STEPS = 8
ROUNDS = 3
PAUSE = 0.03


def random_bytes(*shape: int) -> Tensor:
    return torch.randint(256, shape, dtype=torch.uint8, device=DEVICE)


def gptq_tensors(model: Any) -> Iterator[tuple[str, Tensor]]:
    for name, layer in model.named_modules():
        if name.endswith("_proj"):
            n, k = layer.weight.shape
            yield f"{name}.qweight", random_bytes(k // 8, 4 * n).view(torch.int32)
            yield f"{name}.scales", layer.weight.new_full((k // 128, n), 2**-8)


def mxfp4_tensors(model: Any) -> Iterator[tuple[str, Tensor]]:
    for name, matrix in model.named_parameters():
        if name.endswith("_proj"):
            experts, k, n = matrix.shape
            blocks = random_bytes(experts, n, k // 32, 16)
            yield f"{name}_blocks", blocks
            yield f"{name}_scales", blocks.new_full(blocks.shape[:-1], 120)


@dataclasses.dataclass
class Row:
    config: dict[str, Any]
    has_experts: bool = True
    quantization: dict[str, Any] | None = None
    tensors: Callable[[Any], Iterator[tuple[str, Tensor]]] = lambda model: iter(())
    """Those of a random checkpoint with that quantisation."""


ROWS = {
    "llama-3.1-8b": Row(
        json.loads((EXAMPLES / "llama-3.1-8b.json").read_text()),
        has_experts=False,
        quantization={"quant_method": "gptq", "bits": 4, "group_size": 128, "sym": True},
        tensors=gptq_tensors,
    ),
    "qwen3-30b-a3b": Row(
        {
            "model_type": "qwen3_moe",
            "hidden_size": 2048,
            "moe_intermediate_size": 768,
            "num_experts": 128,
            "num_experts_per_tok": 8,
            "norm_topk_prob": True,
            "num_hidden_layers": 48,
            "num_attention_heads": 32,
            "num_key_value_heads": 4,
            "head_dim": 128,
            "vocab_size": 151936,
        }
    ),
    "gpt-oss-20b": Row(
        {
            "model_type": "gpt_oss",
            "hidden_size": 2880,
            "intermediate_size": 2880,
            "num_local_experts": 32,
            "num_experts_per_tok": 4,
            "num_hidden_layers": 24,
            "num_attention_heads": 64,
            "num_key_value_heads": 8,
            "head_dim": 64,
            "vocab_size": 201088,
        },
        quantization={"quant_method": "mxfp4"},
        tensors=mxfp4_tensors,
    ),
}


def random_model(row: Row, layers: int | None) -> Any:
    keys = dict(row.config)
    keys["num_hidden_layers"] = layers or keys["num_hidden_layers"]
    config = AutoConfig.for_model(**keys)
    if hasattr(config, "layer_types"):
        # The cache of a sliding window counts its tokens on the host, so it cannot be captured.
        config.layer_types = ["full_attention"] * config.num_hidden_layers
    with torch.device(DEVICE):
        return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def quantise(model: Any, row: Row) -> None:
    """Does what `from_pretrained` does, with a checkpoint that was never anywhere but the GPU."""
    assert row.quantization
    found = find_quantised(restore(model), dict(row.tensors(model)))
    for packing in swap_modules(model, found, row.quantization):
        packing.run()
    accelerate(model)


@contextlib.contextmanager
def computing_experts(model: Any, way: str | None) -> Iterator[None]:
    """With None, the model stays as it is."""
    usual = model.config._experts_implementation
    model.set_experts_implementation(way or usual)
    yield
    model.set_experts_implementation(usual)


@dataclasses.dataclass
class Case:
    name: str
    tokens: Tensor
    stock_ways: tuple[str, ...]
    """Transformers' implementations of experts that could be the fastest here."""
    reference: float = float("inf")
    """The milliseconds that a result is set against."""
    logits: Tensor | None = None

    @property
    def is_decode(self) -> bool:
        return self.name.startswith("decode")

    def rows(self) -> set[int]:
        """The numbers of tokens that its calls have."""
        batch, length = self.tokens.shape
        return {batch, batch * (length - STEPS if self.is_decode else length)}

    def time(self, model: Any, way: str | None = None) -> tuple[float, Tensor]:
        """The milliseconds of a step or a prefill. A stock way that is far behind gets one turn."""
        side, scale = prefill(model, self.tokens), 1e3
        if self.is_decode:
            decoder = Decoder(model, self.tokens, self.tokens.shape[1] - STEPS)
            with computing_experts(model, way):
                side, scale = decoder.capture(), 1e3 / STEPS
        # A graph keeps its way, and its prompt needs the usual one.
        with computing_experts(model, None if self.is_decode else way):
            seconds, logits = side.time(PAUSE)
            if way is None or seconds * scale < 2 * self.reference:
                seconds = statistics.median(side.time(PAUSE)[0] for _ in range(ROUNDS))
        return round(seconds * scale, 3), logits.clone()


def cases_of(model: Any, row: Row, options: argparse.Namespace) -> list[Case]:
    """The eager way waits for the GPU, and the batched one copies an expert for every token."""
    batches, lengths = (options.batches, options.prefill) if row.has_experts else ([1], [])
    cases = [
        Case(
            f"decode {n}",
            random_tokens(model, n, options.context + STEPS),
            ("grouped_mm", "batched_mm"),
        )
        for n in batches
    ]
    for n in lengths:
        ways = ("grouped_mm", "eager") if n == max(lengths) else ("grouped_mm",)
        cases.append(Case(f"prefill {n}", random_tokens(model, 1, n), ways))
    return cases


def compile_kernels(model: Any, cases: list[Case]) -> None:
    """Side by side, and only those of these sizes."""
    sizes = {rows for case in cases for rows in case.rows()}
    problems = {str(it): it for rows in sizes for _, it in problems_of(model, rows)}
    if failures := tilejit.default_runtime().warm(problems.values()).failures:
        sys.exit("\n".join(failures))


def results(row: Row, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    model = random_model(row, options.layers)
    cases = cases_of(model, row, options)
    for case in cases if row.has_experts else ():
        for way in case.stock_ways:
            ms, logits = case.time(model, way)
            if ms < case.reference:
                case.reference, case.logits = ms, logits
            yield {"case": case.name, "side": f"stock {way}", "ms": ms}

    accelerate(model, merge_qkv=options.merge_qkv)
    for is_quantised in (False, True) if row.quantization else (False,):
        if is_quantised:
            quantise(model, row)
        compile_kernels(model, cases)
        formats = " and ".join(sorted(set(report(model).taken.values())))
        for case in cases:
            ms, logits = case.time(model)
            result: dict[str, Any] = {"case": case.name, "side": f"tilejit {formats}", "ms": ms}
            if row.has_experts or is_quantised:
                result["speed"] = round(case.reference / ms, 3)
            else:
                case.reference = ms
            if case.logits is not None and not is_quantised:
                result["logit_difference"] = difference(logits, case.logits)
            yield result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="default: all")
    parser.add_argument("--layers", type=int, help="decoder blocks (default: the model's own)")
    parser.add_argument("--batches", type=int, nargs="*", default=[1, 16], help="default: 1 16")
    parser.add_argument(
        "--prefill", type=int, nargs="*", default=[1024, 4096], help="tokens (default: 1024 4096)"
    )
    parser.add_argument("--context", type=int, default=128, help="of decoding (default: 128)")
    parser.add_argument("--merge-qkv", action="store_true", help="as for accelerate")
    options, start = parser.parse_args(), time.perf_counter()
    print(
        json.dumps(
            {
                "gpu": torch.cuda.get_device_name(),
                "layers": options.layers,
                "context": options.context,
            }
        ),
        flush=True,
    )
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    for name in options.rows:
        for result in results(ROWS[name], options):
            elapsed = round(time.perf_counter() - start, 1)
            print(json.dumps({"model": name} | result | {"elapsed_s": elapsed}), flush=True)
        gc.collect()
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
