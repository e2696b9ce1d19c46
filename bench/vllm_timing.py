"""One vLLM engine with dummy weights, which starts and times itself when vllm_speed.py says so."""

import json
import os
import random
import time
from collections import Counter
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

PROMPT, SHORT, LONG = 976, 16, 80  # The steps between the two lengths have a context near 1,024.
PREFILL = 4096
BATCHES = (1, 16)
# With room for whole pages of any size. A request that found none would be preempted and run again.
CACHED_TOKENS = (max(BATCHES) + 1) * 1280

ENVIRONMENT = {
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    "VLLM_DEEP_GEMM_WARMUP": "skip",  # It then compiles only the shapes that are run.
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": "2",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
}


def cache_bytes(config: dict[str, Any]) -> int:
    """Keys and values in 16 bits, for the largest batch."""
    width: int = config["num_hidden_layers"] * config["num_key_value_heads"] * config["head_dim"]
    return 4 * width * CACHED_TOKENS


class Engine:
    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        from vllm import LLM

        (folder / "config.json").write_text(json.dumps(config))
        self.llm = LLM(
            str(folder),
            load_format="dummy",
            skip_tokenizer_init=True,
            max_model_len=PREFILL + 16,
            max_num_seqs=max(BATCHES),
            max_num_batched_tokens=PREFILL,
            enable_prefix_caching=False,
            kv_cache_memory_bytes=cache_bytes(config),
            gpu_memory_utilization=0.02,
            kernel_config={"enable_jit_warmup": False},
            compilation_config={
                "cudagraph_mode": "FULL_DECODE_ONLY",
                "cudagraph_capture_sizes": list(BATCHES),
            },
        )
        self.random = random.Random(0)
        for batch in BATCHES:
            self.milliseconds(batch, PROMPT, SHORT)
        self.milliseconds(1, PREFILL, 1)

    def milliseconds(self, batch: int, prompt: int, tokens: int) -> float:
        from vllm import SamplingParams

        prompts = [
            {"prompt_token_ids": self.random.choices(range(100_000), k=prompt)}
            for _ in range(batch)
        ]
        greedy = SamplingParams(max_tokens=tokens, temperature=0, ignore_eos=True, detokenize=False)
        start = time.perf_counter()
        self.llm.generate(prompts, greedy, use_tqdm=False)
        return (time.perf_counter() - start) * 1e3

    def times(self) -> dict[str, float]:
        """The difference of two runs leaves out their prefill."""

        def best(runs: int, batch: int, prompt: int, tokens: int) -> float:
            return min(self.milliseconds(batch, prompt, tokens) for _ in range(runs))

        times = {}
        for batch in BATCHES:
            steps = best(2, batch, PROMPT, LONG) - best(2, batch, PROMPT, SHORT)
            times[f"decode_ms_{batch}"] = round(steps / (LONG - SHORT), 3)
        return times | {"prefill_ms": round(best(3, 1, PREFILL, 1), 2)}

    def _kernels(self, prompt: int, tokens: int) -> tuple[Counter[str], Counter[str]]:
        """Each kernel's microseconds and launches."""
        import torch

        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            self.milliseconds(1, prompt, tokens)
            torch.cuda.synchronize()
        events = [each for each in profile.key_averages() if each.self_device_time_total > 0]
        return (
            Counter({each.key: each.self_device_time_total for each in events}),
            Counter({each.key: each.count for each in events}),
        )

    def profile(self) -> dict[str, list[dict[str, Any]]]:
        """The slowest kernels. One that starts before the last has ended is charged its wait."""

        def top(times: Counter[str], launches: Counter[str], steps: int) -> list[dict[str, Any]]:
            return [
                {"us": round(us / steps, 1), "launches": launches[name] / steps, "name": name[:160]}
                for name, us in times.most_common(20)
            ]

        steps = 8
        (times, launches), (first, first_launches) = (
            self._kernels(PROMPT, tokens) for tokens in (1 + steps, 1)
        )
        return {
            "decode_kernels": top(times - first, launches - first_launches, steps),
            "prefill_kernels": top(*self._kernels(PREFILL, 1), 1),
        }


def serve(
    parent: Connection,
    folder: Path,
    config: dict[str, Any],
    environment: dict[str, str],
    profile: bool,
) -> None:
    """Imports at once. The first message lets it take GPU memory, and the second is its turn."""
    os.setpgrp()
    with (folder / "log").open("w") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    os.environ.update(ENVIRONMENT | environment)
    import vllm.entrypoints.llm
    import vllm.v1.worker.gpu_worker  # noqa: F401

    parent.recv()
    start = time.perf_counter()
    engine = Engine(folder, config)
    facts = {
        "start_s": round(time.perf_counter() - start),
        "compiled": bool(engine.llm.llm_engine.vllm_config.compilation_config.mode),
    }
    if environment["TILEJIT_VLLM"] == "1":
        import tilejit.vllm

        report = tilejit.vllm.report()
        if not report.taken:
            raise RuntimeError("the plug-in took no layer; is tilejit installed?")
        facts |= {"taken": len(report.taken), "left": len(report.left)}
    parent.send(facts)

    parent.recv()
    parent.send(engine.times())
    if profile:
        parent.send(engine.profile())
