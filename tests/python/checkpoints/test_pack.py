"""Every quantised layer of every checkpoint, against the weights that its own library reads."""

import json
import re
from collections import defaultdict

import pytest
import torch
from catalog import CHECKPOINTS, QUANTIZED
from gpu_only import need_gpu
from safetensors.torch import load_file

import tilejit
from tilejit.torch import linear


def quantized_layers(checkpoint, device):
    """Each layer's name, its stored tensors, and its [N, K] weights, or a stack of those."""
    stored = load_file(checkpoint.stored / "model.safetensors", device=device)
    plain = load_file(checkpoint.plain / "model.safetensors", device=device)
    layers = defaultdict(dict)
    for name, tensor in stored.items():
        if found := re.match(r"(.*_proj)[._]", name):
            layers[found[1]][name] = tensor
    for layer, tensors in layers.items():
        if any("scale" in name for name in tensors):
            is_stack = layer in plain  # Transformers keeps gpt-oss's experts as [E, K, N].
            yield layer, tensors, plain[layer].mT if is_stack else plain[f"{layer}.weight"]


@pytest.fixture(scope="module", params=QUANTIZED)
def packed_layers(request):
    need_gpu()
    checkpoint = CHECKPOINTS[request.param]
    config = json.loads((checkpoint.stored / "config.json").read_text())["quantization_config"]
    layers = [
        (name, tilejit.pack(tensors, config, dtype=weights.dtype), weights)
        for name, tensors, weights in quantized_layers(checkpoint, "cuda")
    ]
    assert {packed.format for _, packed, _ in layers} == {checkpoint.format}
    return layers


def test_unpacking_gives_the_librarys_weights(packed_layers):
    for name, packed, weights in packed_layers:
        assert torch.equal(tilejit.unpack(packed), weights), name


@pytest.mark.parametrize("m", [1, 200])
def test_products_match_float64(packed_layers, m):
    torch.manual_seed(0)
    for name, packed, weights in packed_layers:
        x = torch.randn(m, packed.k, device="cuda").to(weights.dtype)
        out = linear(x, packed) if weights.dim() == 2 else stacked_products(x, packed)
        exact = x.double() @ weights.double().mT
        rounding = torch.finfo(x.dtype).eps / 2
        slack = packed.k * 2**-23 * (x.double().abs() @ weights.double().abs().mT)
        if packed.format == "nvfp4":
            # The library rounds each weight after its global scale, and tilejit scales the sum.
            # Those roundings are independent, so this is over ten deviations of their total.
            slack += 6 * rounding * (x.double().square() @ weights.double().square().mT).sqrt()
        assert ((out - exact).abs() <= slack + rounding * (exact.abs() + slack)).all(), name


def stacked_products(x, packed):
    return torch.stack([linear(x, packed[expert]) for expert in range(packed.shape[0])])
