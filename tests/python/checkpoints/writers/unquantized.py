"""SmolLM2 as it is published and with an adapter, and GPT-2 in f16."""

import json
import shutil

import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from . import read_tensors, smollm_folder

RANK = 8


def smollm(stored):
    for pattern in ("*.json", "model.safetensors"):
        for file in smollm_folder().glob(pattern):
            shutil.copyfile(file, stored / file.name)
    return read_tensors(stored)


def gpt2(stored):
    name = "openai-community/gpt2"
    AutoModelForCausalLM.from_pretrained(name, dtype=torch.float16).save_pretrained(stored)
    AutoTokenizer.from_pretrained(name).save_pretrained(stored)
    return read_tensors(stored)


def lora(source, stored):
    """Only the adapter, on every projection, is stored. It is merged into the plain weights."""
    plain, adapter = read_tensors(source), {}
    layers = [name.removesuffix(".weight") for name in plain if name.endswith("_proj.weight")]
    for layer in layers:
        weight = plain[f"{layer}.weight"]
        a = (torch.randn(RANK, weight.shape[1]) / 16).bfloat16()
        b = (torch.randn(weight.shape[0], RANK) / 4).bfloat16()
        adapter[f"base_model.model.{layer}.lora_A.weight"] = a
        adapter[f"base_model.model.{layer}.lora_B.weight"] = b
        plain[f"{layer}.weight"] = weight.float() + b.float() @ a.float()
    targets = sorted({layer.rpartition(".")[2] for layer in layers})
    config = {"peft_type": "LORA", "r": RANK, "lora_alpha": RANK, "target_modules": targets}
    (stored / "adapter_config.json").write_text(json.dumps(config))
    save_file(adapter, stored / "adapter_model.safetensors")
    shutil.copy(source / "config.json", stored)
    return plain
