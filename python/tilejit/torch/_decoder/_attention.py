"""Causal attention, for any module that follows Transformers' attention interface.

The model still makes the mask of its own implementation, which therefore can take over any call.
"""

import dis
import inspect
import sys
from typing import Any

import torch
from torch import Tensor, nn

from tilejit import _layer_ops
from tilejit._watching import is_watched
from tilejit.torch._decoder._inference import PerPass, Problem, computes
from tilejit.torch._decoder._masks import Sizes, Tables, tables_of

_NAME = "tilejit"
"""That of the implementation."""

_WAYS = ("sdpa", "eager")
"""The implementations whose masks tilejit reads."""

_KNOWN_TENSORS = ("s_aux", "position_ids", "cache_position")
"""Any other tensor among a call's keywords may change its result."""

_TABLES = PerPass()


class Config:
    """What a module that tilejit has taken sees of its model's config, which others share."""

    def __init__(self, stock: Any) -> None:
        self.stock = stock

    @property
    def _attn_implementation(self) -> Any:
        way = self.stock._attn_implementation
        return _NAME if way in _WAYS else way

    def __getattr__(self, name: str) -> Any:
        if name == "stock" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.stock, name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickled model may be the first in its process to name the implementation."""
        _interface().register(_NAME, attend)
        vars(self).update(state)


def _interface() -> Any:
    from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

    return ALL_ATTENTION_FUNCTIONS


def is_attending(module: nn.Module) -> bool:
    """Whether this is attention that tilejit has taken."""
    return isinstance(vars(module).get("config"), Config)


def problem_of_attention(head_size: object) -> Problem:
    """It lacks the dtype."""
    return {"op": "attention", "head_size": head_size}


def _eager_of(module: nn.Module) -> Any:
    stock = vars(module).get("tilejit_stock_class", type(module))
    return getattr(sys.modules[stock.__module__], "eager_attention_forward", None)


def _asks_for_the_way(kind: type) -> int:
    """How often a class's code reads the implementation's name."""
    functions = (inspect.unwrap(it) for it in vars(kind).values() if inspect.isfunction(it))
    steps = (step for function in functions for step in dis.get_instructions(function))
    return sum(step.argval == "_attn_implementation" for step in steps)


def is_attention(module: Any, model: nn.Module) -> bool:
    """Whether it is causal, and its model says that its attention may be replaced.

    One that does more with the implementation's name than look it up would misread tilejit's.
    """
    if getattr(module, "is_causal", None) is not True or "config" not in vars(module):
        return False
    code = getattr(inspect.unwrap(type(module).forward), "__code__", None)
    return (
        getattr(module, "head_dim", None) in (64, 128, 256)
        and "ALL_ATTENTION_FUNCTIONS" in getattr(code, "co_names", ())
        and sum(map(_asks_for_the_way, type(module).__mro__)) == 1
        and _eager_of(module) is not None
        and any(getattr(each, "_supports_attention_backend", False) for each in model.modules())
    )


def take_attention(module: Any) -> None:
    """The model itself keeps its config."""
    _interface().register(_NAME, attend)
    module.config = Config(module.config)


def restore_attention(module: Any) -> None:
    """Undoes `take_attention`."""
    module.config = module.config.stock


def _is_plain(module: Any, q: Tensor, k: Tensor, v: Tensor, mask: Any, keywords: Any) -> bool:
    config = module.config.stock
    way = config._attn_implementation
    return (
        (way == "sdpa" or (way == "eager" and (mask is not None or q.shape[2] == 1)))
        and (mask is None or torch.is_tensor(mask))
        and q.shape[3] == module.head_dim
        and k.shape == v.shape
        and k.dtype == v.dtype
        and len(k) == len(q)
        and k.shape[2] >= q.shape[2]
        and module.is_causal
        and keywords.get("is_causal") in (None, True)
        and not keywords.get("dropout")
        and not keywords.get("output_attentions", config.output_attentions)
        and all(key in _KNOWN_TENSORS or not torch.is_tensor(it) for key, it in keywords.items())
        and computes(module, problem_of_attention(module.head_dim), q, k.dtype)
    )


def _tables(module: Any, q: Tensor, k: Tensor, mask: Any, window: int) -> Tables | None:
    sizes = Sizes(len(q), q.shape[2], k.shape[2], k.shape[1], 0 if mask is None else window)
    if is_watched(torch, (q,)):
        return tables_of(mask, sizes, q)
    return _TABLES.get(module, mask, (sizes, q.device), lambda: tables_of(mask, sizes, q))


def _rows(heads: Tensor) -> Tensor:
    """[batch, tokens, heads, head_size], copied only if its rows are not as the op needs them."""
    rows = heads.transpose(1, 2)
    is_aligned = rows.stride(3) == 1 and all(stride % 8 == 0 for stride in rows.stride()[:3])
    return rows if is_aligned else rows.contiguous()


def _slots_as_pages(heads: Tensor) -> Tensor:
    """Slot s of sequence b is page `b * kv_heads * slots + s`."""
    batch, count, slots, size = heads.shape
    shape = (((batch - 1) * count + 1) * slots, 1, count, size)
    return heads.contiguous().as_strided(shape, (size, size, slots * size, 1))


def attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Any,
    **keywords: Any,
) -> Any:
    """The arguments have the names that the interface gives them."""
    way = module.config.stock._attn_implementation
    window, tables = keywords.get("sliding_window") or 0, None
    if _is_plain(module, query, key, value, attention_mask, keywords):
        tables = _tables(module, query, key, attention_mask, window)
    if tables is None:
        stock = _interface().get_interface(way, _eager_of(module))
        return stock(module, query, key, value, attention_mask, **keywords)

    q = _rows(query)
    out = q.new_empty(q.shape)
    as_cache = _rows if tables.page_table is None else _slots_as_pages
    # Transformers' `sdpa` has neither a soft cap nor sinks.
    extras = keywords if way == "eager" else {}
    _layer_ops.attention(
        q.flatten(0, 1),
        as_cache(key),
        as_cache(value),
        out.flatten(0, 1),
        tables.lengths,
        page_table=tables.page_table,
        padding=tables.padding,
        scale=keywords.get("scaling"),
        window=0 if tables.padding is None else window,
        soft_cap=extras.get("softcap") or 0.0,
        sinks=extras.get("s_aux"),
    )
    return out, None
