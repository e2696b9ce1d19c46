"""Turns the mask that Transformers gives an attention layer into the tables of "attention"."""

from typing import NamedTuple

import torch
from torch import Tensor

from tilejit.torch._decoder._inference import is_recorded

_FEW_QUERIES = 16
"""Up to this many, each query gets a list of its keys. That suits any mask, with no waiting."""


class Sizes(NamedTuple):
    """Those of one call."""

    batch: int
    queries: int
    slots: int
    kv_heads: int
    window: int


class Tables(NamedTuple):
    """With a `page_table`, each query is a sequence, and each slot is a page."""

    lengths: Tensor
    padding: Tensor | None = None
    page_table: Tensor | None = None


def _visible(mask: Tensor) -> Tensor | None:
    """None if the mask also changes the logits of keys that it does not hide."""
    if mask.dtype == torch.bool:
        return mask
    visible = mask == 0
    only_hides = (visible | (mask <= -1e4)).all()
    if not is_recorded(mask):
        return visible if only_hides else None
    torch._assert_async(only_hides, "tilejit: in a graph, an attention mask may only hide keys")
    return visible


def _lists(visible: Tensor, sizes: Sizes) -> Tables:
    counts = visible.flatten(0, 1).cumsum(1, dtype=torch.int32)
    wanted = torch.arange(1, sizes.slots + 1, dtype=torch.int32, device=counts.device)
    pages = torch.searchsorted(counts, wanted.expand_as(counts).contiguous(), out_int32=True)
    if sizes.batch > 1:
        firsts = torch.arange(sizes.batch, dtype=torch.int32, device=counts.device)
        firsts = firsts[:, None, None] * (sizes.kv_heads * sizes.slots)
        pages = (pages.view(visible.shape) + firsts).view(counts.shape)
    return Tables(counts[:, -1].contiguous(), page_table=pages)


def _ranges(visible: Tensor, sizes: Sizes) -> Tables | None:
    """None unless the mask is causal, with any padding before the tokens."""
    keys = torch.arange(sizes.slots, device=visible.device)
    rows = torch.arange(sizes.queries, device=visible.device)
    last = sizes.slots - 1 - visible.flip(2).view(torch.uint8).argmax(2)
    cached = (last - rows).where(visible.any(2), 0).amax(1, keepdim=True)
    padding = visible.any(1).view(torch.uint8).argmax(1)
    own = cached + rows
    implied = (keys <= own[..., None]) & (keys >= padding[:, None, None])
    if sizes.window:
        implied &= keys > own[..., None] - sizes.window
    is_wrong = (visible != implied).any(2) | (own < 0) | (own >= sizes.slots)
    if is_wrong.any():
        return None
    return Tables((own[:, -1] + 1 - padding).int(), padding.int())


def tables_of(mask: object, sizes: Sizes, like: Tensor) -> Tables | None:
    """None if tilejit cannot follow the mask. No mask means what it does to `sdpa`."""
    if mask is None:
        length = sizes.slots if sizes.queries == 1 else sizes.queries
        return Tables(like.new_full((sizes.batch,), length, dtype=torch.int32))
    if not isinstance(mask, Tensor) or mask.shape[1:] != (1, sizes.queries, sizes.slots):
        return None
    has_few = sizes.queries <= _FEW_QUERIES
    if not has_few and is_recorded(mask):
        return None
    visible = _visible(mask[:, 0])
    if visible is None:
        return None
    return (_lists if has_few else _ranges)(visible.expand(sizes.batch, -1, -1), sizes)
