"""Causal attention, for any module that follows Transformers' attention interface.

The model still makes the mask of its own implementation, which therefore can take over any call.
"""

import copy
import dataclasses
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

_ATTRIBUTE = "tilejit_attention"

_KNOWN_TENSORS = ("s_aux", "position_ids", "cache_position")
"""Any other tensor among a call's keywords may change its result."""

_TABLES = PerPass()


@dataclasses.dataclass
class Attending:
    """What tilejit keeps of a module that it has taken."""

    stock_config: Any

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickled model may be the first in its process to name the implementation."""
        _interface().register(_NAME, attend)
        vars(self).update(state)


def _interface() -> Any:
    from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

    return ALL_ATTENTION_FUNCTIONS


def attending_in(module: nn.Module) -> Attending | None:
    """None unless this is attention that tilejit has taken."""
    found: Attending | None = vars(module).get(_ATTRIBUTE)
    return found


def problem_of_attention(head_size: object) -> Problem:
    """It lacks the dtype."""
    return {"op": "attention", "head_size": head_size}


def _eager_of(module: nn.Module) -> Any:
    stock = vars(module).get("tilejit_stock_class", type(module))
    return getattr(sys.modules[stock.__module__], "eager_attention_forward", None)


def is_attention(module: Any, model: nn.Module) -> bool:
    """Whether it is causal, and its model says that its attention may be replaced."""
    if getattr(module, "is_causal", None) is not True or not hasattr(module, "config"):
        return False
    code = getattr(inspect.unwrap(type(module).forward), "__code__", None)
    return (
        getattr(module, "head_dim", None) in (64, 128, 256)
        and "ALL_ATTENTION_FUNCTIONS" in getattr(code, "co_names", ())
        and _eager_of(module) is not None
        and any(getattr(each, "_supports_attention_backend", False) for each in model.modules())
    )


def take_attention(module: Any) -> None:
    """The module gets a config of its own, since other modules and models share the first."""
    _interface().register(_NAME, attend)
    setattr(module, _ATTRIBUTE, Attending(module.config))
    module.config = copy.copy(module.config)
    module.config._attn_implementation_internal = _NAME


def restore_attention(module: Any) -> None:
    """Undoes `take_attention`."""
    module.config = vars(module).pop(_ATTRIBUTE).stock_config


def _is_plain(module: Any, q: Tensor, k: Tensor, v: Tensor, mask: Any, keywords: Any) -> bool:
    config = module.tilejit_attention.stock_config
    way = config._attn_implementation
    return (
        (way == "sdpa" or (way == "eager" and (mask is not None or q.shape[2] == 1)))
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
    # The mask is kept too, lest another get its id.
    key = (id(mask), sizes, q.device)
    return _TABLES.get(module, key, lambda: (tables_of(mask, sizes, q), mask))[0]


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
    *,
    tilejit_constant_weights: bool = False,
    **keywords: Any,
) -> Any:
    """The arguments have the names that the interface gives them."""
    way = module.tilejit_attention.stock_config._attn_implementation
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
        constant_weights=tilejit_constant_weights,
    )
    return out, None
