"""Routed experts. vLLM keeps the routing, the shared experts and the all-reduce."""

import json
import math
from typing import Any

import torch
from torch import Tensor
from vllm.utils.math_utils import round_up

from tilejit.torch._activations import (
    CLAMP_THEN_SILU,
    CLAMPED_SWIGLU,
    SILU_THEN_CLAMP,
    SQUARED_RELU,
    with_limit,
)
from tilejit.vllm._formats import BLOCK, DTYPES, dtype_of, format_of
from tilejit.vllm._method import Settings, check_supported, override_method
from tilejit.vllm._operator import call
from tilejit.vllm._report import LeftToVllm
from tilejit.vllm._weights import Stored, halves, pack, pack_problem, replace_weights, stored_in

# By vLLM's names, and in the words that `tilejit warm --model` uses.
_ACTIVATIONS = {
    "silu": "silu(gate) * up",
    "gelu": "gelu(gate) * up",
    "gelu_tanh": "gelu_tanh(gate) * up",
    "swigluoai": with_limit(CLAMPED_SWIGLU, 7),
    "swiglustep": with_limit(SILU_THEN_CLAMP, 7),
    "silu_no_mul": "silu(up)",
    "gelu_no_mul": "gelu(up)",
    "gelu_tanh_no_mul": "gelu_tanh(up)",
    "relu2_no_mul": SQUARED_RELU,
}

# What some of them become in a layer that states a limit. vLLM's kernels differ on whether
# swigluoai heeds one.
_LIMITED = {"silu": CLAMP_THEN_SILU, "swiglustep": SILU_THEN_CLAMP}

_MXFP4_GROUP = 32


def _activation_of(layer: Any) -> str:
    name = layer.activation.value
    usual = (7.0, 1.702, 1.0) if name == "swigluoai" else (None, None, None)
    stated = limit, *factors = layer.swiglu_limit, layer.swiglu_alpha, layer.swiglu_beta
    if name not in _ACTIVATIONS:
        raise LeftToVllm(f"its activation is {name}")
    if name in _LIMITED and 0 < (limit or 0) < math.inf and factors == [None, None]:
        return with_limit(_LIMITED[name], limit)
    if any(it not in (None, default) for it, default in zip(stated, usual, strict=True)):
        raise LeftToVllm(f"its activation is {name} with a limit or factors of its own")
    return _ACTIVATIONS[name]


def _check_routing(layer: Any) -> None:
    config = layer.moe_config
    ranks = config.moe_parallel_config
    obstacles = {
        "LoRA needs vLLM's kernel for experts": config.is_lora_enabled,
        "its tokens come from several ranks": max(ranks.dp_size, ranks.pcp_size, ranks.sp_size) > 1,
        "its experts are moved between ranks": ranks.enable_eplb,
        "the router's weights apply to its input": layer.apply_router_weight_on_input,
        "some of its experts are substituted": hasattr(layer, "expert_substitution"),
    }
    for reason, applies in obstacles.items():
        if applies:
            raise LeftToVllm(reason)


class Experts:
    """How one set of experts is computed. Unless they are packed, vLLM's tensors are kept."""

    def __init__(self, layer: Any, settings: Settings) -> None:
        _check_routing(layer)
        config = layer.moe_config
        self.format, self.dtype = format_of(layer), dtype_of(layer)
        self.is_gated: bool = layer.activation.is_gated
        self.is_interleaved: bool = layer.activation.value == "swigluoai"
        self.has_biases = bool(config.has_bias or layer._loaded_expert_biases)
        self.has_map = layer.expert_map is not None

        # vLLM may have padded the experts for its own kernel. A rank of gpt-oss has whole groups.
        self.hidden: int = config.hidden_dim_unpadded
        group = _MXFP4_GROUP if self.format.packed == "mxfp4" else 1
        self.intermediate: int = round_up(config.intermediate_size_per_partition_unpadded, group)
        self.padded: tuple[int, int] = (layer.hidden_size, layer.intermediate_size_per_partition)
        self._check_layout(layer)

        problem = {
            "op": "moe",
            "tokens": f"1..{settings.max_tokens}",
            "hidden": self.hidden,
            "intermediate": self.intermediate,
            "experts": layer.local_num_experts,
            "top_k": layer.top_k,
            "dtype": self.dtype,
            "activation": _activation_of(layer),
            "has_biases": self.has_biases,
        }
        self.packings: tuple[str, ...] = ()
        if self.format.packed:
            problem["weight_format"] = self.format.packed
            shapes = (self.intermediate, self.hidden), (self.hidden, self.intermediate)
            self.packings = tuple(pack_problem(self.format, self.dtype, *it) for it in shapes)
        if self.format.scaling:
            problem |= {"weight_dtype": "e4m3", "scaling": self.format.scaling}
            problem["scale_fmt"] = settings.scale_fmt
        self.problem = json.dumps(problem)
        self.problems = (self.problem, *self.packings)
        check_supported(self.problems)

    def _check_layout(self, layer: Any) -> None:
        if self.is_interleaved and self.format.is_quantised and self.format.packed != "mxfp4":
            raise LeftToVllm("its gate and up are interleaved, and are neither 16-bit nor MXFP4")
        if not self.is_interleaved and self.padded != (self.hidden, self.intermediate):
            raise LeftToVllm("vLLM has padded its experts")
        if self.format.has_blocks and self.is_gated and self.intermediate % BLOCK != 0:
            raise LeftToVllm("its experts do not end at a block of scales")
        bias = getattr(layer, "w13_bias", None)
        if self.has_biases and (bias is None or bias.dtype != DTYPES[self.dtype]):
            raise LeftToVllm(f"its biases are not stored in {self.dtype}")

    def install(self, layer: Any) -> None:
        override_method(layer, _Overrides, self)
        if self.has_map:
            # Padding has the id -1, which finds the last entry. As a buffer, it outlives a sleep.
            local_ids = torch.nn.functional.pad(layer.expert_map, (0, 1), value=-1)
            layer.register_buffer("local_expert_ids", local_ids, persistent=False)

    def _first_matrices(self, w13: Stored) -> dict[str, Stored]:
        if not self.is_gated:
            return {"up": w13}
        if not self.is_interleaved:
            return dict(zip(("gate", "up"), halves(w13, self.format, 1), strict=True))
        end = 2 * self.intermediate
        return {
            name: {role: tensor[:, start:end:2] for role, tensor in w13.items()}
            for start, name in enumerate(("gate", "up"))
        }

    def _matrices(self, layer: Any) -> dict[str, Stored]:
        """Views of the checkpoint's gate, up and down, without vLLM's padding."""
        w13, w2 = (stored_in(layer, self.format, prefix) for prefix in ("w13_", "w2_"))
        if self.padded != (self.hidden, self.intermediate):
            w13 = _first_columns(w13, self.hidden, self.padded[0])
            w2 = _first_columns(w2, self.intermediate, self.padded[1])
            w2 = {role: tensor[:, : self.hidden] for role, tensor in w2.items()}
        return self._first_matrices(w13) | {"down": w2}

    def convert(self, layer: Any) -> None:
        if not self.packings:
            return
        first, last = self.packings
        packed = {
            f"packed_{name}": pack(last if name == "down" else first, stored)
            for name, stored in self._matrices(layer).items()
        }
        replace_weights(layer, packed)

    def weights(self, layer: Any) -> dict[str, Tensor]:
        """The operands of "moe" that the layer holds."""
        operands = {}
        if self.packings:
            names = ("gate", "up", "down") if self.is_gated else ("up", "down")
            operands = {name: getattr(layer, f"packed_{name}") for name in names}
        else:
            for name, stored in self._matrices(layer).items():
                operands[name] = stored["codes"]
                if self.format.scaling:
                    operands[f"{name}_scales"] = stored["scales"]
        if self.has_biases:
            for name, stored in self._first_matrices({"bias": layer.w13_bias}).items():
                operands[f"{name}_bias"] = stored["bias"]
            operands["down_bias"] = layer.w2_bias[:, : self.hidden]
        return operands


def _first_columns(stored: Stored, k: int, padded_k: int) -> Stored:
    return {role: it[..., : it.shape[-1] * k // padded_k] for role, it in stored.items()}


class _Overrides:
    tilejit: Experts

    is_monolithic = False
    skip_forward_padding = True
    has_unpadded_output = False
    accepts_quantized_input = False

    @property
    def topk_indices_dtype(self) -> torch.dtype | None:
        """PyTorch would take a launch to widen the ids before it looks them up in the map."""
        return torch.int64 if self.tilejit.has_map else None

    def get_fused_moe_quant_config(self, layer: Any) -> None:
        return None

    def process_weights_after_loading(self, layer: Any) -> None:
        self.tilejit.convert(layer)

    def apply(
        self,
        layer: Any,
        x: Tensor,
        topk_weights: Tensor,
        topk_ids: Tensor,
        shared_experts: object = None,
        shared_experts_input: object = None,
    ) -> Tensor:
        ids = layer.local_expert_ids[topk_ids] if self.tilejit.has_map else topk_ids
        inputs = {"tokens": x, "expert_ids": ids, "router_weights": topk_weights}
        return call(self.tilejit.problem, inputs | self.tilejit.weights(layer))[0]
