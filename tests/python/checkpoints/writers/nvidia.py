"""NVIDIA's Model Optimizer, with its default recipe for NVFP4."""

import modelopt.torch.quantization as mtq
import torch
from modelopt.torch.export import export_hf_checkpoint
from modelopt.torch.quantization.qtensor import NVFP4QTensor
from transformers import AutoModelForCausalLM

from . import read_tensors, texts


def quantize(source, stored):
    model = AutoModelForCausalLM.from_pretrained(source)
    mtq.quantize(model, mtq.NVFP4_DEFAULT_CFG, lambda model: model(torch.tensor(texts()[1:2])))
    export_hf_checkpoint(model, export_dir=stored)

    tensors, plain = read_tensors(stored), read_tensors(source)
    for name, weight in plain.items():
        if f"{name}_scale" in tensors:
            plain[name] = NVFP4QTensor(weight.shape, weight.dtype, tensors[name]).dequantize(
                scale=tensors[f"{name}_scale"],
                double_scale=tensors[f"{name}_scale_2"],
                block_sizes={-1: 16},
            )
    return plain
