"""Builds the checkpoint that is named."""

import importlib
import json
import os
import shutil
import sys

import torch
from catalog import CACHE, CHECKPOINTS, OF_GPT2
from transformers import AutoModelForCausalLM

from . import read_config, save, texts


def logprobs(model, tokens):
    ids = torch.tensor(tokens)
    logits = model(ids[None]).logits[0, :-1]
    return logits.log_softmax(-1).gather(1, ids[1:, None]).flatten().tolist()


known = CHECKPOINTS | OF_GPT2
checkpoint = known[sys.argv[1]]
folder = CACHE / checkpoint.name
stored, plain = folder / "stored", folder / "plain"
if folder.exists():
    shutil.rmtree(folder)
stored.mkdir(parents=True)
os.chdir(folder)  # GPTQModel leaves logs in the current folder.

module, function = checkpoint.writer.split(".")
write = getattr(importlib.import_module(f"writers.{module}"), function)
source = {"source": known[checkpoint.source].stored} if checkpoint.source else {}
torch.manual_seed(0)
torch.set_grad_enabled(False)
weights = write(stored=stored, **source, **checkpoint.options)

config = read_config(stored)
config.pop("quantization_config", None)
save(plain, config, weights)

model, loading = AutoModelForCausalLM.from_pretrained(
    plain, dtype=torch.float32, output_loading_info=True
)
assert not any(loading.values()), loading
tokens = texts(stored if checkpoint.name in OF_GPT2 else None)
exact = {"texts": tokens, "logprobs": [p for text in tokens for p in logprobs(model, text)]}
(folder / "exact.json").write_text(json.dumps(exact))
