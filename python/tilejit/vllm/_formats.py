"""Tells the format of a layer's weights from the method that vLLM chose for it."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
from vllm.model_executor.layers.quantization.utils.quant_utils import GroupShape, kNvfp4Static

from tilejit.vllm._report import LeftToVllm

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "e4m3": torch.float8_e4m3fn}

BLOCK = 128
"""The side of a block of FP8 weights that has one scale."""


@dataclasses.dataclass(frozen=True)
class Format:
    """How a layer is stored. With the defaults, it is in the activations' dtype."""

    packed: str = ""
    """The format to pack it in, such as "int4_g128"."""
    checkpoint: str = ""
    """Whose convention the tensors to pack follow."""
    scaling: str = ""
    """For FP8 activations, what a scale of the weights covers: "tensor", "row" or "block"."""
    has_static_inputs: bool = False
    """Whether the checkpoint has one scale for all the activations."""

    @property
    def is_quantised(self) -> bool:
        return bool(self.packed or self.scaling)

    @property
    def has_blocks(self) -> bool:
        return self.scaling == "block" or self.packed == "e4m3_block"

    @property
    def has_tensor_scales(self) -> bool:
        return self.scaling == "tensor" or self.packed == "e4m3_tensor"

    def name(self, dtype: str) -> str:
        """For the report."""
        return self.packed or (f"fp8_{self.scaling}" if self.scaling else dtype)


_SCALINGS = {
    GroupShape.PER_TENSOR: "tensor",
    GroupShape.PER_TOKEN: "row",
    GroupShape.PER_CHANNEL: "row",
    GroupShape(BLOCK, BLOCK): "block",
}


def _scaling(weights: Any) -> str:
    if weights.dtype != DTYPES["e4m3"] or weights.scale.group_shape not in _SCALINGS:
        raise LeftToVllm(f"tilejit has no format for {weights}")
    return _SCALINGS[weights.scale.group_shape]


def _fp8(method: Any) -> Format:
    is_static = method.activation_quant_key.scale.static
    return Format(scaling=_scaling(method.weight_quant_key), has_static_inputs=is_static)


def _check_blocks(method: Any) -> None:
    """Some methods have the key for our blocks, whatever size theirs are."""
    if method.weight_block_size not in (None, [BLOCK, BLOCK]):
        raise LeftToVllm(f"tilejit has no format for blocks of {method.weight_block_size}")


def _fp8_experts(method: Any) -> Format:
    _check_blocks(method)
    return Format(scaling=_scaling(method.weight_quant_key))


def _fp8_weights_only(scheme: Any) -> Format:
    _check_blocks(scheme)
    scaling = _scaling(scheme.weight_quant_key)
    return Format("e4m3_channel" if scaling == "row" else f"e4m3_{scaling}", "compressed-tensors")


def _integers(checkpoint: str, bits: int, group: int, has_zero_points: bool) -> Format:
    covered = "channel" if group == -1 else f"g{group}"
    return Format(f"int{bits}_{covered}{'_zp' if has_zero_points else ''}", checkpoint)


def _gptq(method: Any) -> Format:
    config = method.quant_config  # vLLM has refused zero points and act-order.
    return _integers("gptq", config.weight_bits, config.group_size, False)


def _awq(method: Any) -> Format:
    config = method.quant_config
    return _integers("awq", config.weight_bits, config.group_size, config.zero_point)


def _compressed_integers(scheme: Any) -> Format:
    return _integers("compressed-tensors", scheme.num_bits, scheme.group_size, not scheme.symmetric)


def _modelopt(method: Any) -> Format:
    weights, inputs = method.spec.weight, method.spec.activation
    if weights == kNvfp4Static:
        return Format("nvfp4", "modelopt")
    if _scaling(weights) == "block" or inputs is None:
        raise LeftToVllm(f"tilejit does not read ModelOpt's {weights}")
    return Format(scaling=_scaling(weights), has_static_inputs=inputs.scale.static)


# By the class of the method, or of compressed-tensors' scheme. A subclass may store anything.
_FORMATS: dict[str, Format | Callable[[Any], Format]] = {
    "UnquantizedLinearMethod": Format(),
    "UnquantizedEmbeddingMethod": Format(),
    "UnquantizedFusedMoEMethod": Format(),
    "Fp8LinearMethod": _fp8,
    "Fp8MoEMethod": _fp8_experts,
    "AutoGPTQLinearMethod": _gptq,
    "AutoGPTQMoEMethod": _gptq,
    "AutoAWQLinearMethod": _awq,
    "AutoAWQMarlinLinearMethod": _awq,
    "AutoAWQMoEMethod": _awq,
    "CompressedTensorsW8A8Fp8": _fp8,
    "CompressedTensorsW8A8Fp8MoEMethod": _fp8_experts,
    "CompressedTensorsW8A16Fp8": _fp8_weights_only,
    "CompressedTensorsWNA16": _compressed_integers,
    "CompressedTensorsWNA16MoEMethod": _compressed_integers,
    "CompressedTensorsW4A4Fp4": Format("nvfp4", "compressed-tensors"),
    "CompressedTensorsW4A4Nvfp4MoEMethod": Format("nvfp4", "compressed-tensors"),
    "CompressedTensorsW4A4Mxfp4": Format("mxfp4", "compressed-tensors"),
    "CompressedTensorsW4A4Mxfp4MoEMethod": Format("mxfp4", "compressed-tensors"),
    "ModelOptLinearMethod": _modelopt,
    "ModelOptFp8MoEMethod": Format(scaling="tensor"),
    "ModelOptNvFp4FusedMoE": Format("nvfp4", "modelopt"),
    # vLLM has joined each row's groups of bytes, which gives compressed-tensors' layout.
    "GptOssMxfp4MoEMethod": Format("mxfp4", "compressed-tensors"),
}


def format_of(layer: Any) -> Format:
    """Raises `LeftToVllm` if the table has no row for the layer's method."""
    method = layer.quant_method
    if type(method).__name__ == "CompressedTensorsLinearMethod":
        method = layer.scheme
    row = _FORMATS.get(type(method).__name__)
    if row is None:
        raise LeftToVllm(f"tilejit does not read the weights of {type(method).__name__}")
    return row if isinstance(row, Format) else row(method)


def dtype_of(layer: Any) -> str:
    """That of the layer's activations."""
    for name in ("bf16", "f16"):
        if layer.params_dtype == DTYPES[name]:
            return name
    raise LeftToVllm(f"it is in {layer.params_dtype}")
