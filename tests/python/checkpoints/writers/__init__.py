"""Each writer saves a checkpoint in the folder `stored`, and returns all its weights in 16 bits.

One that starts from another checkpoint takes that one's folder as `source`.
"""

import functools
import json
import os
from pathlib import Path

from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer


@functools.cache
def smollm_folder():
    files = ["config.json", "generation_config.json", "tokenizer*.json", "model.safetensors"]
    return Path(
        os.environ.get("TILEJIT_SMOLLM")
        or snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files)
    )


def texts(folder=None):
    """In the vocabulary of the tokenizer in that folder, or else in SmolLM2's."""
    tokenizer = Tokenizer.from_file(str((folder or smollm_folder()) / "tokenizer.json"))
    paragraphs = Path(__file__).with_name("texts.txt").read_text().strip().split("\n\n")
    return [tokenizer.encode(each.replace("\n", " ")).ids for each in paragraphs]


def read_config(folder):
    return json.loads((folder / "config.json").read_text())


def read_tensors(folder):
    return load_file(folder / "model.safetensors")


def save(folder, config, tensors):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    contiguous = {name: tensor.contiguous() for name, tensor in tensors.items()}
    save_file(contiguous, folder / "model.safetensors", {"format": "pt"})
