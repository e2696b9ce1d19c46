"""GPTQModel, which here rounds to nearest and so needs no data."""

import os
import tempfile
from pathlib import Path

import torch
from gptqmodel import GPTQModel
from gptqmodel.quantization.config import RTNConfig
from gptqmodel.utils.model_dequant import dequantize_model

from . import read_tensors


def quantize(source, stored):
    os.environ["GPTQMODEL_CPU_WORKERS"] = "2"  # Its default is too few to load on a small machine.
    # The default packer first compiles an extension, which takes half a minute.
    config = RTNConfig(
        bits=4, group_size=64, sym=True, device="cpu", offload_to_disk=False, pack_impl="original"
    )
    model = GPTQModel.load(str(source), config)
    model.quantize()
    model.save(str(stored))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "plain")
        dequantize_model(stored, folder, target_dtype=torch.float16)
        return read_tensors(folder)


def quantize_gpt2(source, stored):
    """The library reads a matrix as [N, K], but GPT-2 keeps it as [K, N]."""
    plain = quantize(source, stored)
    layers = [name.removesuffix("qweight") for name in read_tensors(stored) if "qweight" in name]
    return plain | {f"{layer}weight": plain[f"{layer}weight"].T for layer in layers}
