"""AutoAWQ's rounding and packing, without its search for scales, which needs data."""

from types import SimpleNamespace

import torch
from awq.models._config import AwqConfig
from awq.modules.linear.gemm import WQLinear_GEMM
from awq.quantize.quantizer import AwqQuantizer
from awq.utils.packing_utils import dequantize_gemm

from . import read_config, read_tensors, save

BITS, GROUP = 4, 64


def packed(weight):
    settings = SimpleNamespace(w_bit=BITS, group_size=GROUP, zero_point=True)
    linear = torch.nn.Linear(*reversed(weight.shape), bias=False, device="meta")
    rounded, scales, zeros = AwqQuantizer.pseudo_quantize_tensor(settings, weight)
    linear.weight = torch.nn.Parameter(rounded)
    return WQLinear_GEMM.from_linear(linear, BITS, GROUP, scales=scales.T, zeros=zeros.T)


def quantize(source, stored):
    """As AutoAWQ's always are, this checkpoint is in f16."""
    plain = {name: tensor.half() for name, tensor in read_tensors(source).items()}
    tensors = dict(plain)
    for name in [name for name in plain if name.endswith("_proj.weight")]:
        layer = packed(tensors.pop(name))
        tensors |= layer.state_dict(prefix=name.removesuffix("weight"))
        plain[name] = dequantize_gemm(layer.qweight, layer.qzeros, layer.scales, BITS, GROUP).T
    quantization = AwqConfig(q_group_size=GROUP, w_bit=BITS).to_transformers_dict()
    changes = {"torch_dtype": "float16", "quantization_config": quantization}
    save(stored, read_config(source) | changes, tensors)
    return plain
