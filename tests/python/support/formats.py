"""Random matrices in each checkpoint's format, with the floats that they stand for."""

import dataclasses
from collections.abc import Callable

import torch

E4M3 = torch.float8_e4m3fn
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])


def scales_about(size, *shape):
    """They differ enough that taking one for another shows. bf16 and f16 hold them exactly."""
    return (size * 2 ** (2 * torch.rand(shape) - 1)).bfloat16().float()


def over(scales, n, k):
    return scales.repeat_interleave(n // len(scales), 0).repeat_interleave(k // scales.shape[1], 1)


def words(codes, bits, order=None, dtype=torch.int32):
    """Packs each row, with the first code in the lowest bits."""
    codes = codes.unflatten(1, (-1, 8 * dtype.itemsize // bits))
    codes = codes[..., order] if order else codes
    return (codes << bits * torch.arange(codes.shape[-1])).sum(-1).to(dtype)


def plain(n, k):
    weight = (torch.randn(n, k) / k**0.5).bfloat16()
    return {"weight": weight}, weight.float()


def fp8(covers, name="weight_scale", is_static=False):
    def make(n, k):
        codes = (64 * torch.randn(n, k)).clamp(-448, 448).to(E4M3)
        shape = {"tensor": (1, 1), "channel": (n, 1), "block": (n // 128, k // 128)}[covers]
        scales = scales_about(1 / 64 / k**0.5, *shape)
        tensors = {"weight": codes, name: scales.reshape(()) if covers == "tensor" else scales}
        if is_static:
            tensors["input_scale"] = torch.tensor(0.25)
        return tensors, codes.float() * over(scales, n, k)

    return make


def integers(checkpoint, bits, group, has_zero_points=False):
    def make(n, k):
        groups, middle = k // group if group else 1, 1 << bits - 1
        codes, scales = (
            torch.randint(2 * middle, (n, k)),
            scales_about(2 / middle / k**0.5, n, groups),
        )
        zeros = middle + torch.randint(-2, 3, (n, groups)) * has_zero_points
        if checkpoint == "compressed-tensors":
            tensors = {"weight_packed": words(codes, bits), "weight_scale": scales.bfloat16()}
            tensors["weight_shape"] = torch.tensor([n, k])
            if has_zero_points:
                tensors["weight_zero_point"] = words(zeros.T, bits).T
        elif checkpoint == "gptq":
            tensors = {"qweight": words(codes, bits).T, "qzeros": words(zeros.T - 1, bits)}
            tensors["scales"] = scales.T.half()
        else:
            order = [0, 2, 4, 6, 1, 3, 5, 7]
            tensors = {
                "qweight": words(codes.T, bits, order),
                "qzeros": words(zeros.T, bits, order),
            }
            tensors["scales"] = scales.T.half()
        return tensors, (codes - over(zeros, n, k)) * over(scales, n, k)

    return make


def fp4(n, k):
    codes = torch.randint(16, (n, k))
    return words(codes, 4, dtype=torch.uint8), E2M1[codes % 8] * (1 - codes // 8 * 2)


def mxfp4(n, k):
    codes, values = fp4(n, k)
    exponents = torch.randint(-7, -4, (n, k // 32))
    tensors = {"weight_packed": codes, "weight_scale": (exponents + 127).to(torch.uint8)}
    return tensors, values * over(2.0**exponents, n, k)


def nvfp4(checkpoint):
    def make(n, k):
        codes, values = fp4(n, k)
        scales, factor = scales_about(64, n, k // 16).to(E4M3), scales_about(1 / 192 / k**0.5)
        if checkpoint == "modelopt":
            tensors = {"weight": codes, "weight_scale_2": factor, "input_scale": torch.tensor(1.0)}
        else:
            tensors = {"weight_packed": codes, "weight_global_scale": 1 / factor.reshape(1)}
        return tensors | {"weight_scale": scales}, values * over(scales.float(), n, k) * factor

    return make


@dataclasses.dataclass(frozen=True)
class Format:
    reported: str
    make: Callable = plain
    quantization: dict | None = None
    dtype: str = "bfloat16"
    has_experts: bool = True


def compressed(format, weights, inputs=None):
    group = {"targets": ["Linear"], "weights": {"symmetric": True} | weights}
    group["input_activations"] = inputs and {"type": "float", "num_bits": 8} | inputs
    return {
        "quant_method": "compressed-tensors",
        "format": format,
        "config_groups": {"group_0": group},
        "ignore": ["lm_head", "re:.*mlp.gate$"],
    }


def compressed_fp8(covers, inputs=None):
    weights = {"type": "float", "num_bits": 8, "strategy": covers}
    weights |= {"block_structure": [128, 128]} if covers == "block" else {}
    return compressed("float-quantized", weights, inputs)


def compressed_integers(bits, group, symmetric):
    weights = {"type": "int", "num_bits": bits, "strategy": "group" if group else "channel"}
    return compressed("pack-quantized", weights | {"group_size": group, "symmetric": symmetric})


def compressed_fp4(name, strategy, group):
    weights = {"type": "float", "num_bits": 4, "strategy": strategy, "group_size": group}
    weights["scale_dtype"] = "torch.uint8" if name == "mxfp4" else "torch.float8_e4m3fn"
    return compressed(f"{name}-pack-quantized", weights)


def modelopt(algorithm, **keys):
    excluded = {"ignore": ["lm_head", "*mlp.gate"]}
    return {"quant_method": "modelopt", "quant_algo": algorithm} | excluded | keys


def gptq(bits, group, **keys):
    fixed = {"quant_method": "gptq", "sym": True, "desc_act": False}
    return fixed | {"bits": bits, "group_size": group} | keys


FP8 = {"quant_method": "fp8", "modules_to_not_convert": ["lm_head", "model.layers.1.mlp.gate"]}
DYNAMIC = FP8 | {"activation_scheme": "dynamic"}
STATIC = FP8 | {"activation_scheme": "static"}
BY_TOKEN = {"strategy": "token", "dynamic": True}
BY_TENSOR = {"strategy": "tensor", "dynamic": False}
BY_GROUP = {"strategy": "group", "group_size": 128, "dynamic": True}
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 64, "zero_point": True, "version": "gemm"}
CT = "compressed-tensors"

# fmt: off
FORMATS = {
    "bf16": Format("bf16"),
    "f16": Format("f16", dtype="float16"),
    "fp8-block": Format("fp8_block", fp8("block", "weight_scale_inv"),
                        DYNAMIC | {"weight_block_size": [128, 128]}),
    "fp8-dynamic": Format("fp8_tensor", fp8("tensor"), DYNAMIC),
    "fp8-static": Format("fp8_tensor", fp8("tensor", is_static=True), STATIC),
    "gptq-int4": Format("int4_g128", integers("gptq", 4, 128), gptq(4, 128, lm_head=True),
                        "float16"),
    "gptq-int8": Format("int8_channel", integers("gptq", 8, None), gptq(8, -1)),
    "awq": Format("int4_g64_zp", integers("awq", 4, 64, True), AWQ, "float16"),
    "ct-int4": Format("int4_g32", integers(CT, 4, 32), compressed_integers(4, 32, True)),
    "ct-int4-zp": Format("int4_g128_zp", integers(CT, 4, 128, True),
                         compressed_integers(4, 128, False)),
    "ct-fp8-channel": Format("fp8_row", fp8("channel"), compressed_fp8("channel", BY_TOKEN)),
    "ct-fp8-channel-static": Format("fp8_row", fp8("channel", is_static=True),
                                    compressed_fp8("channel", BY_TENSOR), has_experts=False),
    "ct-fp8-block": Format("fp8_block", fp8("block"), compressed_fp8("block", BY_GROUP), "float16"),
    "ct-w8a16-tensor": Format("e4m3_tensor", fp8("tensor"), compressed_fp8("tensor"),
                              has_experts=False),
    "ct-w8a16-channel": Format("e4m3_channel", fp8("channel"), compressed_fp8("channel"),
                               has_experts=False),
    "ct-w8a16-block": Format("e4m3_block", fp8("block"), compressed_fp8("block"),
                             has_experts=False),
    "ct-nvfp4": Format("nvfp4", nvfp4(CT), compressed_fp4("nvfp4", "tensor_group", 16)),
    "ct-mxfp4": Format("mxfp4", mxfp4, compressed_fp4("mxfp4", "group", 32)),
    "modelopt-fp8": Format("fp8_tensor", fp8("tensor", is_static=True), modelopt("FP8")),
    "modelopt-nvfp4": Format("nvfp4", nvfp4("modelopt"), modelopt("NVFP4", group_size=16)),
}
# fmt: on

GPT_OSS = {
    "bf16": Format("bf16"),
    "mxfp4": Format("mxfp4", mxfp4, {"quant_method": "mxfp4"}),
}
