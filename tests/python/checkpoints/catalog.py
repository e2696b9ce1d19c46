"""The checkpoints that the tests run, each written by its format's own library.

    python catalog.py [NAME...]     builds those, or all, side by side

A checkpoint is otherwise built when a test first needs it. All are kept in $TILEJIT_CHECKPOINTS, or
else in build/checkpoints, so delete that after changing how one is written. $TILEJIT_SMOLLM may
be the absolute path of a folder that holds SmolLM2-135M-Instruct, which is otherwise downloaded.
"""

import dataclasses
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("TILEJIT_CHECKPOINTS", HERE.parents[2] / "build/checkpoints")).resolve()
CORES = len(os.sched_getaffinity(0))


@dataclasses.dataclass
class Checkpoint:
    name: str
    source: str | None
    """The checkpoint that it is made from."""
    writer: str
    """A module of `writers`, and a function of that."""
    format: str | None = None
    """tilejit's name for the quantised layers' format."""
    options: dict = dataclasses.field(default_factory=dict)

    @property
    def stored(self):
        """The folder that the library wrote."""
        return self._built() / "stored"

    @property
    def plain(self):
        """The same model in 16 bits, with the weights that the library reads from `stored`."""
        return self._built() / "plain"

    @property
    def texts(self):
        """The tokens of each of a few paragraphs."""
        return json.loads((self._built() / "exact.json").read_text())["texts"]

    @property
    def exact(self):
        """The log-probability of each token but a text's first, from `plain` in float32."""
        return json.loads((self._built() / "exact.json").read_text())["logprobs"]

    def _built(self):
        folder = CACHE / self.name
        with FileLock(CACHE / f"{self.name}.lock"):
            if not (folder / "exact.json").exists():
                # The libraries patch PyTorch and Transformers, so each gets a process of its own.
                ran = subprocess.run(
                    [sys.executable, "-m", "writers", self.name],
                    cwd=HERE,
                    env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"},
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                    timeout=600,
                )
                if ran.returncode != 0:
                    raise RuntimeError(f"{self.name} was not built:\n{ran.stdout[-4000:]}")
        return folder


def compressed(name, source, format, preset, **options):
    return Checkpoint(name, source, "compressed.quantize", format, {"preset": preset, **options})


# SmolLM2 is 576 wide, so only its down_proj, with a K of 1,536, takes groups and blocks of 128.
CHECKPOINTS = {
    each.name: each
    for each in (
        Checkpoint("bf16", None, "unquantized.smollm"),
        Checkpoint("lora", "bf16", "unquantized.lora"),
        Checkpoint("gptq", "bf16", "gptq.quantize", "int4_g64"),
        Checkpoint("awq", "bf16", "autoawq.quantize", "int4_g64_zp"),
        Checkpoint("modelopt-nvfp4", "bf16", "nvidia.quantize", "nvfp4"),
        compressed("int4-zp", "bf16", "int4_g32_zp", "W4A16_ASYM", group_size=32),
        compressed("int4-g128", "bf16", "int4_g128", "W4A16", target="re:.*down_proj"),
        compressed("int8", "bf16", "int8_channel", "W8A16", strategy="channel", group_size=None),
        compressed("nvfp4", "bf16", "nvfp4", "NVFP4A16"),
        compressed("mxfp4", "bf16", "mxfp4", "MXFP4A16"),
        compressed("fp8-dynamic", "bf16", "e4m3_channel", "FP8_DYNAMIC"),
        compressed("fp8-static", "bf16", "e4m3_tensor", "FP8"),
        compressed("fp8-block", "bf16", "e4m3_block", "FP8_BLOCK", target="re:.*down_proj"),
        Checkpoint("moe", None, "seeded.qwen3_moe"),
        compressed("moe-int4", "moe", "int4_g128", "W4A16"),
        compressed("moe-fp8-block", "moe", "e4m3_block", "FP8_BLOCK"),
        Checkpoint("gpt-oss", None, "seeded.gpt_oss", "mxfp4"),
    )
}
QUANTIZED = [name for name, each in CHECKPOINTS.items() if each.format]

# These are built only when a test asks for them, since GPT-2 has to be downloaded.
OF_GPT2 = {
    "gpt2": Checkpoint("gpt2", None, "unquantized.gpt2"),
    "gpt2-gptq": Checkpoint("gpt2-gptq", "gpt2", "gptq.quantize_gpt2", "int4_g64"),
}

if __name__ == "__main__":
    with ThreadPoolExecutor(CORES) as pool:
        for built in pool.map(lambda name: CHECKPOINTS[name].stored, sys.argv[1:] or CHECKPOINTS):
            print(built, flush=True)
