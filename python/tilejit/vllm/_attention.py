"""Attention, and the write to the KV cache, in place of FlashAttention's.

vLLM's backend for FlashAttention stays: it lays the cache out and describes each batch.
"""

import json
from typing import Any

import torch
from torch import Tensor
from vllm import envs
from vllm.v1.attention.backend import AttentionType
from vllm.v1.attention.backends.flash_attn import FlashAttentionImpl

from tilejit.vllm._formats import DTYPES
from tilejit.vllm._method import check_supported, overridden
from tilejit.vllm._operator import launch
from tilejit.vllm._report import LeftToVllm

_FP8_CACHES = ("fp8", "fp8_e4m3")


def _check(layer: Any, dtype: torch.dtype) -> None:
    impl = layer.impl
    if dtype not in (torch.bfloat16, torch.float16):
        raise LeftToVllm(f"it is in {dtype}")
    if type(impl) is not FlashAttentionImpl or impl.vllm_flash_attn_version != 3:
        raise LeftToVllm("its backend is not FlashAttention 3")
    if impl.attn_type != AttentionType.DECODER or impl.dcp_world_size > 1:
        raise LeftToVllm("it has no paged cache of its own rank's")
    if impl.alibi_slopes is not None:
        raise LeftToVllm("it has ALiBi")
    if layer.head_size_v != layer.head_size or layer.head_size not in (64, 128, 256):
        raise LeftToVllm("its heads are not of 64, 128 or 256")
    if impl.kv_cache_dtype not in ("auto", str(dtype).removeprefix("torch."), *_FP8_CACHES):
        raise LeftToVllm(f"its cache is in {impl.kv_cache_dtype}")
    if impl.kv_cache_dtype in _FP8_CACHES and not envs.VLLM_BATCH_INVARIANT:
        raise LeftToVllm("it would not gain with an e4m3 cache")


class Attention:
    """How one layer is computed."""

    OP = "attention"

    def __init__(self, layer: Any, dtype: torch.dtype) -> None:
        _check(layer, dtype)
        self.is_fp8 = layer.impl.kv_cache_dtype in _FP8_CACHES
        name = next(name for name, each in DTYPES.items() if each == dtype)
        self.dtypes = {"dtype": name, "cache_dtype": "e4m3" if self.is_fp8 else name}
        self.attend = json.dumps({"op": "attention", "head_size": layer.head_size} | self.dtypes)
        self.write = json.dumps({"op": "rope"} | self.dtypes)
        self.problems = (self.attend, self.write)
        check_supported(self.problems)

    def install(self, layer: Any) -> None:
        layer.impl = overridden(layer.impl, _Impl, self)
        layer.impl.supports_quant_query_input = False

    def cache_of(self, layer: Any, kv_cache: Tensor) -> dict[str, Tensor]:
        """The operands that describe it."""
        if self.is_fp8:
            kv_cache = kv_cache.view(torch.float8_e4m3fn)
        keys, values = kv_cache.transpose(1, 2).split_with_sizes([layer.head_size] * 2, -1)
        scales = {"k_scale": layer._k_scale, "v_scale": layer._v_scale} if self.is_fp8 else {}
        return {"k_cache": keys, "v_cache": values} | scales


def _rows(heads: Tensor) -> Tensor:
    """A model's own code may leave them with any strides."""
    *outer, inner = heads.stride()
    is_aligned = inner == 1 and not any(it % 8 for it in (*outer, heads.storage_offset()))
    return heads if is_aligned else heads.clone(memory_format=torch.contiguous_format)


class _Impl:
    """Overrides members of `FlashAttentionImpl`."""

    tilejit: Attention
    scale: float
    sliding_window: tuple[int, int]
    logits_soft_cap: float
    sinks: Tensor | None

    def do_kv_cache_update(
        self, layer: Any, key: Tensor, value: Tensor, kv_cache: Tensor, slot_mapping: Tensor
    ) -> None:
        tokens = min(len(slot_mapping), len(key))
        heads = {"k": _rows(key[:tokens]), "v": _rows(value[:tokens])}
        operands = heads | {"slots": slot_mapping[:tokens]} | self.tilejit.cache_of(layer, kv_cache)
        launch(self.tilejit.write, operands)

    def forward(
        self,
        layer: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        kv_cache: Tensor,
        attn_metadata: Any,
        output: Tensor,
        **others: Any,
    ) -> Any:
        batch = attn_metadata
        if (
            batch is None
            or torch.is_tensor(batch.causal)
            or any(map(torch.is_tensor, others.values()))
        ):
            stock: Any = super()
            return stock.forward(layer, query, key, value, kv_cache, batch, output, **others)
        sequences = len(batch.query_start_loc) - 1
        operands = {
            "q": _rows(query[: batch.num_actual_tokens]),
            "out": output[: batch.num_actual_tokens],
            "starts": batch.query_start_loc,
            "lengths": batch.seq_lens[:sequences],
            "page_table": batch.block_table[:sequences],
            "scale": self.scale,
            "causal": int(batch.causal),
            "window": self.sliding_window[0] + 1,
            "soft_cap": self.logits_soft_cap,
            "sinks": self.sinks,
        }
        launch(self.tilejit.attend, operands | self.tilejit.cache_of(layer, kv_cache))
        return output
