"""Linear layers and the head."""

import json
from typing import Any

import torch
from torch import Tensor
from vllm.model_executor.layers.fusion.quant_activation import QuantizedActivation
from vllm.model_executor.layers.linear import RowParallelLinear
from vllm.model_executor.layers.quantization.input_quant_fp8 import QuantFP8
from vllm.model_executor.layers.quantization.utils.quant_utils import GroupShape

from tilejit.vllm._formats import DTYPES, dtype_of, format_of
from tilejit.vllm._method import Settings, check_supported, override_method
from tilejit.vllm._operator import call
from tilejit.vllm._weights import halves, pack, pack_problem, replace_weights, stored_in


class Linear:
    """How one layer is computed. The problems are those that `tilejit warm --model` warms.

    With `function`, such as "silu", the layer is a gate and up, and gives their gated product.
    With `writes_fp8`, that is in e4m3 with block scales.
    """

    def __init__(
        self, layer: Any, settings: Settings, function: str = "", writes_fp8: bool = False
    ) -> None:
        self.format, self.dtype = format_of(layer), dtype_of(layer)
        self.parts: list[int] = layer.output_partition_sizes
        self.k: int = getattr(layer, "input_size_per_partition", layer.input_size)
        self.n = self.parts[0] if function else sum(self.parts)
        self.function, self.writes_fp8 = function, writes_fp8
        is_dynamic = not self.format.has_static_inputs
        self.scaling = (
            "row" if self.format.scaling == "tensor" and is_dynamic else self.format.scaling
        )

        self.plain = self._gemm(settings, has_bias=False)
        self.biased = self._gemm(settings, has_bias=True)
        has_bias = getattr(layer, "bias", None) is not None
        # A layer may be told to skip its bias, as all ranks but one of a row-parallel layer do.
        problems = [] if has_bias and function else [self.plain]
        problems += [self.biased] if has_bias else []

        self.packing = self.quantizing = ""
        self.quantizer = None
        if self.format.packed:
            parts = () if function else self.parts
            self.packing = pack_problem(self.format, self.dtype, self.n, self.k, parts)
            problems.append(self.packing)
        elif self.scaling and self._has_own_quantize_launch(layer):
            stated = {"op": "quantize", "dtype": self.dtype, "scaling": self.scaling}
            self.quantizing = json.dumps(stated | {"scale_fmt": settings.scale_fmt})
            problems.append(self.quantizing)
        elif self.scaling:
            shape = GroupShape.PER_TOKEN if is_dynamic else GroupShape.PER_TENSOR
            self.quantizer = QuantFP8(static=not is_dynamic, group_shape=shape)
        self.problems = tuple(problems)
        check_supported(self.problems)

    def _has_own_quantize_launch(self, layer: Any) -> bool:
        """Inductor fuses vLLM's quantiser into a norm, but not for blocks, nor into a kernel."""
        if self.format.has_static_inputs:
            return False
        return self.scaling == "block" or isinstance(layer, RowParallelLinear)

    def _gemm(self, settings: Settings, has_bias: bool) -> str:
        problem = {"op": "gemm", "m": f"1..{settings.max_tokens}", "n": self.n, "k": self.k}
        problem |= {"dtype": self.dtype, "out_dtype": self.dtype}
        if self.format.packed:
            problem["b_format"] = self.format.packed
        if self.scaling:
            problem |= {"dtype": "e4m3", "scaling": self.scaling}
        if self.writes_fp8:
            problem |= {"out_dtype": "e4m3", "scale_fmt": settings.scale_fmt}
        if self.function and has_bias:
            problem["epilogue"] = f"{self.function}(gate + gate_bias) * (up + up_bias)"
            problem["operands"] = f"gate_bias:row:{self.dtype},up_bias:row:{self.dtype}"
        elif self.function:
            problem["epilogue"] = f"{self.function}(gate) * up"
        elif has_bias:
            problem |= {"epilogue": "acc + bias", "operands": f"bias:row:{self.dtype}"}
        return json.dumps(problem)

    def install(self, layer: Any) -> None:
        override_method(layer, _Overrides, self)

    def convert(self, layer: Any) -> None:
        """Turns the checkpoint's tensors into `weight` and its scales. A gate's come first."""
        stored = stored_in(layer, self.format)
        if self.packing:
            matrices = halves(stored, self.format, 0) if self.function else [stored]
            packed = torch.cat([pack(self.packing, matrix) for matrix in matrices])
            replace_weights(layer, {"weight": packed})
        elif self.scaling:
            codes = stored["codes"]
            weights = {
                "weight": codes,
                "weight_scale": self._scales(codes, stored["scales"].float()),
            }
            if self.format.has_static_inputs:
                weights["input_scale"] = layer.input_scale.data.max()
            replace_weights(layer, weights)

    def _scales(self, codes: Tensor, scales: Tensor) -> Tensor:
        """As a matrix. If the parts of a merged layer must share a scale, their codes change."""
        if not self.format.has_tensor_scales:
            return scales if self.format.has_blocks else scales.reshape(-1, 1)
        if self.scaling == "row":
            return scales.repeat_interleave(scales.new_tensor(self.parts, dtype=torch.long))[
                :, None
            ]
        if self.function:
            return scales[:, None]
        largest = scales.max()
        for rows, scale in zip(codes.split(self.parts), scales, strict=True):
            if scale != largest:
                rows.copy_((rows.float() * (scale / largest)).to(DTYPES["e4m3"]))
        return largest.reshape(1, 1)

    def _quantized(self, layer: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        if self.quantizer is None:
            a, scales = call(self.quantizing, {"in": x})
        elif self.format.has_static_inputs:
            a, scales = self.quantizer(x, layer.input_scale)[0], layer.input_scale
        else:
            a, scales = self.quantizer(x)
        return a, scales

    def multiply(self, layer: Any, x: Any, bias: Tensor | None) -> list[Tensor]:
        """The product, with a row for each token, and then its scales if it has any."""
        if isinstance(x, QuantizedActivation):
            inputs = {"a": x.data, "a_scales": x.scale}
        else:
            a = x.reshape(-1, self.k)
            a = a if a.stride(1) == 1 else a.contiguous()
            inputs = {"a": a}
            if self.scaling:
                inputs["a"], inputs["a_scales"] = self._quantized(layer, a)
        if self.function:
            inputs["b"], inputs["b_up"] = layer.weight.chunk(2)
            if self.scaling:
                inputs["b_scales"], inputs["b_up_scales"] = layer.weight_scale.chunk(2)
            if bias is not None:
                inputs["gate_bias"], inputs["up_bias"] = bias.chunk(2)
        else:
            inputs["b"] = layer.weight
            if self.scaling:
                inputs["b_scales"] = layer.weight_scale
            if bias is not None:
                inputs["bias"] = bias
        return call(self.plain if bias is None else self.biased, inputs)


class _Overrides:
    tilejit: Linear

    def process_weights_after_loading(self, layer: Any) -> None:
        self.tilejit.convert(layer)

    def apply(self, layer: Any, x: Any, bias: Tensor | None = None) -> Tensor:
        (out,) = self.tilejit.multiply(layer, x, bias)
        shape = x.orig_shape if isinstance(x, QuantizedActivation) else x.shape
        return out if len(shape) == 2 else out.view(*shape[:-1], self.tilejit.n)
