"""An engine in a process of its own, and those that several files of tests share."""

import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import wait
from pathlib import Path

import pytest
from catalog import CACHE, CHECKPOINTS

import tilejit

SECONDS = 300
MAX_TOKENS = 512

# vLLM takes 20 s to inspect a model's class, so the engines share that one part of its cache.
MODEL_INFOS = CACHE / "modelinfos"

ARGUMENTS = {
    "skip_tokenizer_init": True,
    "max_model_len": 1024,
    "max_num_batched_tokens": MAX_TOKENS,
    "max_num_seqs": 64,
    "enable_prefix_caching": False,
    # With a size for the KV cache, vLLM does not mind what other engines allocate.
    "kv_cache_memory_bytes": 256 << 20,
    "gpu_memory_utilization": 0.02,
    "kernel_config": {"enable_jit_warmup": False},
}
GRAPHS = {"cudagraph_mode": "FULL_AND_PIECEWISE", "cudagraph_capture_sizes": [1, 8, 64]}
ENVIRONMENT = {
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    "VLLM_USE_DEEP_GEMM": "0",  # It compiles for minutes, and CUTLASS has the same formats.
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
}


@dataclasses.dataclass(eq=False)
class Engine:
    """It runs `steps`, which are functions of `script`, and `engine[step]` is what one returned."""

    name: str
    checkpoint: str
    steps: tuple[str, ...] = ("measure", "describe")
    plugin: bool = True
    dequantized: bool = False
    """Whether it loads the checkpoint's plain copy."""
    adapter: str | None = None
    compilation: dict | None = None
    """vLLM's compilation_config. With none, it is eager."""
    arguments: dict = dataclasses.field(default_factory=dict)
    environment: dict = dataclasses.field(default_factory=dict)
    warmed: bool = False
    """Whether it may use only the kernels that `tilejit warm --model` makes with no GPU."""
    after: "Engine | None" = None
    """An engine that ends before it starts, and leaves it vLLM's cache."""
    script: str = "run_engine.py"
    _run = None

    @property
    def eager(self):
        return self.compilation is None

    @property
    def is_slow(self):
        return not self.eager or self.warmed or self.adapter or self.script != Engine.script

    def start(self, pool, folder):
        if self._run is None:
            if self.after:
                self.after.start(pool, folder)
            self._folder = folder / self.name
            self._folder.mkdir()
            (self._folder / "log").touch()
            self._run = pool.submit(self._work)

    def __getitem__(self, step):
        results = self._run.result()
        if step not in results:
            pytest.fail(f"{self.name} did not finish {step}", pytrace=False)
        return results[step]

    @property
    def log(self):
        wait([self._run])
        return (self._folder / "log").read_text(errors="replace")

    def _work(self):
        checkpoint = CHECKPOINTS[self.checkpoint]
        model = checkpoint.plain if self.dequantized else checkpoint.stored
        environment = ENVIRONMENT | self.environment | {"TILEJIT_VLLM": str(int(self.plugin))}
        if self.after:
            self.after._run.result()
        environment["VLLM_CACHE_ROOT"] = str((self.after or self)._folder / "vllm")
        MODEL_INFOS.mkdir(parents=True, exist_ok=True)
        (self._folder / "vllm").mkdir()
        (self._folder / "vllm/modelinfos").symlink_to(MODEL_INFOS)
        if self.warmed:
            environment["TILEJIT_CACHE_DIR"] = str(self._folder / "kernels")
            target = "{architecture}:{sms}".format(**tilejit.Runtime().info()["target"])
            options = ["--model", model, "--max-tokens", MAX_TOKENS, "--target", target]
            no_gpu = {"CUDA_VISIBLE_DEVICES": ""}
            self._call(["-m", "tilejit", "warm", *options], environment | no_gpu)
            environment["TILEJIT_ON_MISS"] = "fail"

        mode = {"enforce_eager": True} if self.eager else {"compilation_config": self.compilation}
        job = {
            "arguments": {"model": str(model)} | ARGUMENTS | mode | self.arguments,
            "texts": checkpoint.texts,
            "adapter": self.adapter and str(CHECKPOINTS[self.adapter].stored),
            "steps": self.steps,
        }
        job_file, results = self._folder / "job.json", self._folder / "results.json"
        job_file.write_text(json.dumps(job))
        results.write_text("{}")
        self._call([Path(__file__).with_name(self.script), job_file, results], environment)
        return json.loads(results.read_text())

    def _call(self, words, environment):
        with (self._folder / "log").open("a") as log:
            process = subprocess.Popen(
                [sys.executable, "-u", *map(str, words)],
                env=os.environ | environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                print(f"The exit status was {process.wait(SECONDS)}.", file=log)
            except subprocess.TimeoutExpired:
                print(f"It was stopped after {SECONDS} s.", file=log)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def cases(*rows):
    """Parameters for a test of each row's engines, or of each engine, named after the first."""
    rows = [row if isinstance(row, tuple) else (row,) for row in rows]
    return [pytest.param(*row, id=row[0].name) for row in rows]


# Stock vLLM is kept from Marlin, which a build with only Hopper's code cannot run. For these
# checkpoints that leaves it only Humming's compiler, so it runs their dequantised weights instead.
NEED_MARLIN = {"int8", "modelopt-nvfp4", "nvfp4", "mxfp4", "moe-int4", "gpt-oss"}
STOCK = {
    name: Engine(
        f"stock-{name}",
        name,
        ("measure",),
        plugin=False,
        dequantized=name in NEED_MARLIN,
        environment={"VLLM_DISABLED_KERNELS": "MarlinLinearKernel"},
    )
    for name in CHECKPOINTS
    if name != "lora"
}
