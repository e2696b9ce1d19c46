"""Times vLLM with and without the plug-in, on dummy weights: decoding, and a prefill of 4,096.

As many engines start side by side as fit in the GPU's memory. Each is timed once it is ready, while
all the others are stopped, and then makes room for the next.
"""

import argparse
import contextlib
import dataclasses
import json
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import vllm_timing

LLAMA = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "vocab_size": 128256,
    "max_position_embeddings": 8192,
    "dtype": "bfloat16",
}
QWEN = LLAMA | {
    "architectures": ["Qwen3MoeForCausalLM"],
    "model_type": "qwen3_moe",
    "hidden_size": 2048,
    "intermediate_size": 6144,
    "moe_intermediate_size": 768,
    "num_experts": 128,
    "num_experts_per_tok": 8,
    "norm_topk_prob": True,
    "num_hidden_layers": 24,  # Of 48. With 12, a step of decoding waits for the host.
    "num_key_value_heads": 4,
    "vocab_size": 151936,
}
FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128, "sym": True, "desc_act": False}


@dataclasses.dataclass
class Row:
    config: dict[str, Any]
    block_gib: float
    """The weights of one decoder block."""
    invariant: bool = False
    slow_start: bool = False
    """Whether stock vLLM takes minutes to start, and so had better be among the first."""


ROWS = {
    "bf16": Row(LLAMA, 0.41),
    "fp8": Row(LLAMA | {"quantization_config": FP8}, 0.21, slow_start=True),
    "int4": Row(LLAMA | {"quantization_config": GPTQ}, 0.11),
    "bf16-invariant": Row(LLAMA, 0.41, invariant=True),
    "int4-invariant": Row(LLAMA | {"quantization_config": GPTQ}, 0.11, True, slow_start=True),
    "moe": Row(QWEN, 1.17),
}
OTHER_GIB = 4.5  # The embeddings, the head, activations and CUDA's context.
COLUMNS = {"decode_ms_1": "Decode, 1", "decode_ms_16": "Decode, 16", "prefill_ms": "Prefill"}


class Run:
    """An engine's process, which imports vLLM and then waits to be admitted."""

    def __init__(self, name: str, plugin: bool, options: argparse.Namespace) -> None:
        row = ROWS[name]
        layers = options.layers or row.config["num_hidden_layers"]
        config = row.config | {"num_hidden_layers": layers}
        self.result: dict[str, Any] = {"row": name, "plugin": plugin, "layers": layers}
        self.gib = layers * row.block_gib + vllm_timing.cache_bytes(config) / 2**30 + OTHER_GIB
        self.slow_start = row.slow_start and not plugin
        self.deadline = float("inf")
        self.folder: Path = options.logs / f"{name}-{'tilejit' if plugin else 'stock'}"
        self.folder.mkdir(parents=True, exist_ok=True)
        environment = {
            "TILEJIT_VLLM": str(int(plugin)),
            "VLLM_BATCH_INVARIANT": str(int(row.invariant)),
        }
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        arguments = (theirs, self.folder, config, environment, options.profile)
        self.process = context.Process(target=vllm_timing.serve, args=arguments)
        self.process.start()
        theirs.close()

    def signal(self, number: int) -> None:
        """To its compilers too."""
        assert self.process.pid
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def proceed(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds
        with contextlib.suppress(BrokenPipeError):  # Then `receive` reports its end.
            self.pipe.send(None)

    def receive(self) -> None:
        if not self.pipe.poll(max(self.deadline - time.monotonic(), 0)):
            raise TimeoutError("it took too long")
        self.result |= self.pipe.recv()

    def end(self) -> None:
        self.signal(signal.SIGKILL)
        self.process.kill()
        self.process.join()


def take_turn(run: Run, others: list[Run], profile: bool) -> None:
    """For an engine that is ready, has died or is overdue."""
    start = time.monotonic()
    try:
        run.receive()
        for other in others:
            other.signal(signal.SIGSTOP)
        run.proceed(60)
        for _ in range(1 + profile):
            run.receive()
    except (EOFError, OSError) as error:
        run.process.join(2)  # It may still be writing its traceback.
        run.result["error"] = repr(error)
        print((run.folder / "log").read_text(errors="replace")[-2000:], file=sys.stderr)
    for other in others:
        other.signal(signal.SIGCONT)
        other.deadline += time.monotonic() - start
    run.end()


def time_all(runs: list[Run], options: argparse.Namespace) -> None:
    waiting = sorted(runs, key=lambda run: (not run.slow_start, -run.gib))
    admitted: list[Run] = []
    start = time.monotonic()
    while waiting or admitted:
        for run in list(waiting):
            if not admitted or run.gib + sum(each.gib for each in admitted) <= options.memory:
                waiting.remove(run)
                admitted.append(run)
                run.proceed(options.timeout)
        run = min(admitted, key=lambda each: each.deadline)
        ready = wait([each.pipe for each in admitted], run.deadline - time.monotonic())
        run = next((each for each in admitted if each.pipe in ready), run)
        admitted.remove(run)
        take_turn(run, admitted + waiting, options.profile)

        brief = {key: it for key, it in run.result.items() if not key.endswith("_kernels")}
        print(f"{time.monotonic() - start:4.0f} s  {json.dumps(brief)}", flush=True)
        if options.json:
            with options.json.open("a") as file:
                print(json.dumps(run.result), file=file)


def print_table(runs: list[Run]) -> None:
    def cell(stock: float | None, ours: float | None) -> str:
        times = " / ".join(f"{each:.4g}" if each else "failed" for each in (stock, ours))
        return f"{times} = {stock / ours:.2f}x" if stock and ours else times

    print("\nMilliseconds, stock / with tilejit = speed-up")
    print(f"{'':16}" + "".join(f"{title:>26}" for title in COLUMNS.values()))
    for stock, ours in zip(runs[::2], runs[1::2], strict=True):
        cells = (cell(stock.result.get(key), ours.result.get(key)) for key in COLUMNS)
        print(f"{stock.result['row']:16}" + "".join(f"{each:>26}" for each in cells))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; by default all")
    add("--layers", type=int, help="decoder blocks; by default Llama's 32, and 24 for moe")
    add("--json", type=Path, help="a file to append a line to for each engine")
    add("--profile", action="store_true", help="add each engine's slowest kernels to its line")
    add("--memory", type=float, default=77, help="GiB of GPU memory to fill (%(default)s)")
    add("--timeout", type=float, default=240, help="seconds for an engine to start (%(default)s)")
    add("--logs", type=Path, help="a folder for the engines' logs; by default a temporary one")
    options = parser.parse_args()
    if unknown := set(options.rows) - ROWS.keys():
        parser.error(f"no row is named {', '.join(unknown)}")
    if options.profile and not options.json:
        parser.error("--profile needs --json")
    options.logs = options.logs or Path(tempfile.mkdtemp(prefix="vllm-speed-"))
    print(f"The logs are in {options.logs}", flush=True)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    names = dict.fromkeys(options.rows or ROWS)
    runs = [Run(name, plugin, options) for name in names for plugin in (False, True)]
    try:
        time_all(runs, options)
    finally:
        for run in runs:
            run.end()
        print_table(runs)
    return any("error" in run.result for run in runs)


if __name__ == "__main__":
    sys.exit(main())
