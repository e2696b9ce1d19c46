"""One-shot calls of the ops that come between a layer's GEMMs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from tilejit._native import Call
from tilejit._operands import Tensor
from tilejit._ops import ScaleFormat, dtype_words
from tilejit._runtime import DEFAULT, TOLD_BY_TENSORS, Options, Runtime, launch

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _told_of_rope(call: Call) -> list[str]:
    cache = {"cache_dtype": "k_cache"} if call.has("k_cache") else {}
    return dtype_words(call, "rope", dtype="k", **cache)


def _told_of_attention(call: Call) -> list[str]:
    *_, head_size = 0, *call.shape("attention", "q")
    dtypes = dtype_words(call, "attention", dtype="q", cache_dtype="k_cache")
    return [f"head_size={head_size}", *dtypes]


TOLD_BY_TENSORS.update(
    norm=lambda call: dtype_words(call, "norm", dtype="in"),
    rope=_told_of_rope,
    attention=_told_of_attention,
    route=lambda call: dtype_words(call, "route", dtype="logits"),
)


def norm(
    x: Tensor,
    out: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    kind: Literal["rms", "gemma", "layer"] = "rms",
    epsilon: float = 1e-6,
    residual: Tensor | None = None,
    residual_out: Tensor | None = None,
    scales: Tensor | None = None,
    scaling: Literal["block", "row"] = "block",
    scale_fmt: ScaleFormat = "f32",
    runtime: Runtime | None = None,
    **options: Unpack[Options],
) -> None:
    """Normalises each row of `x`, or of `x + residual`. "gemma" multiplies by `1 + weight`.

    The sum replaces `residual`, or goes to `residual_out`. With `scales`, `out` is e4m3, and both
    are as `quantize` makes them.
    """
    words = ["norm", f"kind={kind}", f"scale_fmt={scale_fmt}"]
    if scales is not None or scaling != "block":
        words.append(f"scaling={scaling}")
    operands = {
        "in": x,
        "out": out,
        "weight": weight,
        "bias": bias,
        "residual": residual,
        "residual_out": residual_out,
        "scales": scales,
        "epsilon": epsilon,
    }
    launch(runtime or DEFAULT, words, operands, **options)


def rope(
    q: Tensor | None,
    k: Tensor,
    cos: Tensor | None = None,
    sin: Tensor | None = None,
    positions: Tensor | None = None,
    *,
    pairing: Literal["halves", "adjacent"] = "halves",
    norm: Literal["rms", "gemma"] | None = None,
    q_weight: Tensor | None = None,
    k_weight: Tensor | None = None,
    epsilon: float = 1e-6,
    v: Tensor | None = None,
    k_cache: Tensor | None = None,
    v_cache: Tensor | None = None,
    slots: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    runtime: Runtime | None = None,
    **options: Unpack[Options],
) -> None:
    """Normalises and rotates `q` and `k`, [T, heads, head_size], in place, and caches `k` and `v`.

    `cos` and `sin` are [P, R / 2], and rotate the first R columns of each head. The caches are
    [pages, page_size, kv_heads, head_size], and a slot of -1 is skipped.
    """
    words = ["rope", f"pairing={pairing}"]
    if norm is not None:
        words.append(f"norm={norm}")
    operands = {
        "q": q,
        "k": k,
        "v": v,
        "cos": cos,
        "sin": sin,
        "positions": positions,
        "k_cache": k_cache,
        "v_cache": v_cache,
        "slots": slots,
        "k_scale": k_scale,
        "v_scale": v_scale,
        "q_weight": q_weight,
        "k_weight": k_weight,
        "epsilon": epsilon,
    }
    launch(runtime or DEFAULT, words, operands, **options)


def attention(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    out: Tensor,
    lengths: Tensor,
    *,
    starts: Tensor | None = None,
    page_table: Tensor | None = None,
    padding: Tensor | None = None,
    scale: float | None = None,
    causal: bool = True,
    window: int = 0,
    soft_cap: float = 0.0,
    sinks: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    workspace: Tensor | None = None,
    runtime: Runtime | None = None,
    **options: Unpack[Options],
) -> None:
    """Attention of `q`, [T, heads, head_size], over caches that are shaped as for `rope`.

    Sequence s has `lengths[s]` keys, of which the last are those of its queries, `starts[s]` to
    `starts[s + 1]`. By default the sequences share `q` equally, and sequence s has only page s.
    """
    operands = {
        "q": q,
        "k_cache": k_cache,
        "v_cache": v_cache,
        "out": out,
        "lengths": lengths,
        "starts": starts,
        "page_table": page_table,
        "padding": padding,
        "sinks": sinks,
        "k_scale": k_scale,
        "v_scale": v_scale,
        "scale": scale,
        "causal": int(causal),
        "window": window,
        "soft_cap": soft_cap,
        "workspace": workspace,
    }
    launch(runtime or DEFAULT, ("attention",), operands, **options)


def route(
    logits: Tensor,
    expert_ids: Tensor,
    router_weights: Tensor,
    *,
    scoring: Literal["softmax", "sigmoid"] = "softmax",
    renormalize: bool = False,
    scale: float = 1.0,
    bias: Tensor | None = None,
    groups: int = 1,
    top_groups: int = 1,
    runtime: Runtime | None = None,
    **options: Unpack[Options],
) -> None:
    """Makes the [T, top_k] inputs of `moe` from a router's `logits`, [T, experts].

    `bias` is added to the scores for the choice alone. Ties go to the lower index.
    """
    operands = {
        "logits": logits,
        "expert_ids": expert_ids,
        "router_weights": router_weights,
        "bias": bias,
        "groups": groups,
        "top_groups": top_groups,
        "renormalize": int(renormalize),
        "scale": scale,
    }
    launch(runtime or DEFAULT, ("route", f"scoring={scoring}"), operands, **options)
