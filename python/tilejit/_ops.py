"""One-shot calls, which take the problem from the tensors."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from tilejit._native import Call, Error
from tilejit._operands import Operand, Tensor
from tilejit._packed import (
    PackedWeights,
    Weights,
    buffer_of,
    check_packed_alike,
    described,
    extents_in,
    word_of,
)
from tilejit._runtime import DEFAULT, TOLD_BY_TENSORS, Options, Runtime, launch

if TYPE_CHECKING:
    from typing_extensions import Unpack

ScaleFormat = Literal["f32", "ue8m0"]
"""With "ue8m0", the scales that a call computes are rounded up to powers of two."""


def dtype_words(call: Call, op: str, **operands: str) -> list[str]:
    """Each keyword is a key of the problem, and names the operand whose dtype it is."""
    return [f"{key}={call.dtype(op, name)}" for key, name in operands.items()]


def _told_of_sort(call: Call) -> list[str]:
    values = {"value_dtype": "out_values"} if call.has("out_values") else {}
    return dtype_words(call, "sort", dtype="keys", **values)


def _told_of_moe(call: Call) -> list[str]:
    first = "gate" if call.has("gate") else "up"
    weights, ids = call.shape("moe", first), call.shape("moe", "expert_ids")
    is_packed = call.dtype("moe", first) == "u8"
    if len(weights) != (2 if is_packed else 3) or len(ids) != 2:
        raise Error(
            f"moe: {first} is {weights} and expert_ids is {ids}, but they must be "
            "[experts, intermediate, hidden], or a packed stack, and [tokens, top_k]"
        )
    words = [f"experts={weights[0]}", f"top_k={ids[1]}", "tokens=0"]
    if call.has("gate_bias") or call.has("up_bias") or call.has("down_bias"):
        words.append("has_biases=true")
    if not is_packed:
        words += [f"intermediate={weights[1]}", f"hidden={weights[2]}"]
        words += dtype_words(call, "moe", dtype="tokens", weight_dtype=first)
    return words


def _told_of_packed_experts(gate: Weights | None, up: Weights, down: Weights) -> list[str]:
    """What their buffers do not tell."""
    check_packed_alike("moe", gate=gate, up=up)
    if not word_of(up) and not word_of(down):
        return []
    if isinstance(up, PackedWeights) and isinstance(down, PackedWeights):
        n, k = extents_in(word_of(up))
        if (down.format, down.dtype, extents_in(word_of(down))) == (up.format, up.dtype, (k, n)):
            sizes = [f"intermediate={n}", f"hidden={k}"]
            return [f"weight_format={up.format}", f"dtype={up.dtype}", *sizes]
    raise Error(
        f"moe: up is {described(up)} and down is {described(down)}, but they must be packed "
        "alike, with N and K exchanged"
    )


TOLD_BY_TENSORS.update(
    copy=lambda call: dtype_words(call, "copy", dtype="src", out_dtype="dst"),
    fill=lambda call: dtype_words(call, "fill", dtype="out"),
    scan=lambda call: dtype_words(call, "scan", dtype="in", out_dtype="out"),
    sort=_told_of_sort,
    quantize=lambda call: dtype_words(call, "quantize", dtype="in"),
    moe=_told_of_moe,
)


def gemm(
    a: Tensor,
    b: Weights,
    out: Tensor,
    *,
    epilogue: str = "",
    operands: Mapping[str, Operand] | None = None,
    a_scales: Tensor | None = None,
    b_scales: Tensor | None = None,
    out_scales: Tensor | None = None,
    b_up: Weights | None = None,
    b_up_scales: Tensor | None = None,
    offsets: Tensor | None = None,
    counts: Tensor | None = None,
    expected_rows: int | None = None,
    split_k: bool = False,
    scaling: Literal["tensor", "row", "block"] | None = None,
    scale_fmt: ScaleFormat = "f32",
    workspace: Tensor | None = None,
    runtime: Runtime | None = None,
    **options: Unpack[Options],
) -> None:
    """`out = a @ b.T`, for `a` [M, K], `b` [N, K] and `out` [M, N], or batches of them.

    `epilogue` is such as "gelu(acc * alpha + bias) + residual", and `operands` gives its names.
    Each is a number, or a tensor of shape [], [N], [M, 1] or [M, N]. "silu(gate) * up" is of the
    products with `b` and `b_up`. With `offsets` or `counts`, `b` has a matrix for each group of
    rows. `split_k` speeds up a narrow N, and lets a row's bits depend on M.

    FP8 needs the scales, whose shapes give the `scaling` unless it is stated. A shape that could
    be a scale for each matrix or one for each row means each matrix. `scale_fmt` is that of
    `out_scales`.

    `b` and `b_up` may come from `pack`, and then have no scales beside them.
    """
    named: dict[str, object] = {
        "a": a,
        "b": buffer_of(b),
        "out": out,
        "a_scales": a_scales,
        "b_scales": b_scales,
        "out_scales": out_scales,
        "b_up": buffer_of(b_up),
        "b_up_scales": b_up_scales,
        "offsets": offsets,
        "counts": counts,
        "expected_rows": expected_rows,
        "workspace": workspace,
    }
    if operands:
        for name, value in operands.items():
            if name in named:
                raise Error(f"gemm: an operand's name is {name}, which is taken; choose another")
            named[name] = value
    words = ["gemm", epilogue]
    if isinstance(b, PackedWeights) or isinstance(b_up, PackedWeights):
        check_packed_alike("gemm", b=b, b_up=b_up)
        words.append(word_of(b))
    if split_k:
        words.append("split_k")
    if scaling is not None:
        words.append(f"scaling={scaling}")
    if scale_fmt != "f32":
        words.append(f"scale_fmt={scale_fmt}")
    launch(runtime or DEFAULT, words, named, **options)


def copy(
    src: Tensor, dst: Tensor, *, runtime: Runtime | None = None, **options: Unpack[Options]
) -> None:
    """Copies between any two strided tensors, broadcasting `src` and converting its dtype."""
    launch(runtime or DEFAULT, ("copy",), {"src": src, "dst": dst}, **options)


def scan(
    x: Tensor,
    out: Tensor,
    *,
    initial: float | None = None,
    combine: Literal["sum", "product", "min", "max", "custom"] = "sum",
    body: str | None = None,
    accumulator: str | None = None,
    workspace: Tensor | None = None,
    runtime: Runtime | None = None,
    **options: Unpack[Options],
) -> None:
    """Scans an array, or each row of a matrix. With `initial` the scan is exclusive.

    `out` may be `x`. For "custom", `body` is the CUDA body of an associative `T combine(T a, T b)`.
    """
    words = ["scan", f"combine={combine}"]
    if body is not None:
        words.append(f"body={body}")
    if accumulator is not None:
        words.append(f"accumulator={accumulator}")
    operands = {"in": x, "out": out, "initial": initial, "workspace": workspace}
    launch(runtime or DEFAULT, words, operands, **options)


def sort(
    keys: Tensor,
    out_keys: Tensor | None = None,
    *,
    values: Tensor | None = None,
    out_values: Tensor | None = None,
    starts: Tensor | None = None,
    descending: bool = False,
    max_key: int | None = None,
    workspace: Tensor | None = None,
    runtime: Runtime | None = None,
    **options: Unpack[Options],
) -> None:
    """A stable radix sort. With no `values`, `out_values` gets each key's old index.

    With `max_key`, only its bits are sorted, and `starts` may get where each key's run starts.
    """
    words = ["sort", "descending=true" if descending else "descending=false"]
    if max_key is not None:
        # `index` makes a constant of a number that is being traced.
        words.append(f"max_key={operator.index(max_key)}")
    operands = {
        "keys": keys,
        "out_keys": out_keys,
        "values": values,
        "out_values": out_values,
        "starts": starts,
        "workspace": workspace,
    }
    launch(runtime or DEFAULT, words, operands, **options)


def fill(
    out: Tensor,
    pattern: Literal["uniform", "normal", "cyclic", "constant"],
    *,
    seed: int | None = None,
    min: float | None = None,
    max: float | None = None,
    mean: float | None = None,
    stddev: float | None = None,
    n: int | None = None,
    value: complex | None = None,
    runtime: Runtime | None = None,
    **options: Unpack[Options],
) -> None:
    """Fills a tensor, each of whose elements depends only on the pattern and its index.

    "uniform" takes `seed`, `min` and `max`; "normal" takes `seed`, `mean` and `stddev`; "cyclic"
    takes `n`; and "constant" takes `value`.
    """
    operands = {
        "out": out,
        "seed": seed,
        "min": min,
        "max": max,
        "mean": mean,
        "stddev": stddev,
        "n": n,
        "value": value,
    }
    launch(runtime or DEFAULT, ("fill", f"pattern={pattern}"), operands, **options)


def quantize(
    x: Tensor,
    out: Tensor,
    scales: Tensor,
    *,
    scaling: Literal["block", "row"] = "block",
    scale_fmt: ScaleFormat = "f32",
    runtime: Runtime | None = None,
    **options: Unpack[Options],
) -> None:
    """Makes the e4m3 `a` and f32 `a_scales` of an FP8 GEMM, per 128 columns or per row."""
    operands = {"in": x, "out": out, "scales": scales}
    words = ("quantize", f"scaling={scaling}", f"scale_fmt={scale_fmt}")
    launch(runtime or DEFAULT, words, operands, **options)


def moe(
    tokens: Tensor,
    expert_ids: Tensor,
    router_weights: Tensor,
    gate: Weights | None,
    up: Weights,
    down: Weights,
    out: Tensor,
    *,
    activation: str = "silu(gate) * up",
    scaling: Literal["tensor", "row", "block"] = "block",
    scale_fmt: ScaleFormat = "f32",
    gate_scales: Tensor | None = None,
    up_scales: Tensor | None = None,
    down_scales: Tensor | None = None,
    gate_bias: Tensor | None = None,
    up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    workspace: Tensor | None = None,
    runtime: Runtime | None = None,
    **options: Unpack[Options],
) -> None:
    """A mixture-of-experts layer, from `tokens` [T, hidden] and a router's [T, top_k] choices.

    `gate` and `up` are [experts, intermediate, hidden], and `down` is [experts, hidden,
    intermediate]. They may be stacks from `pack`. Plain e4m3 weights need their scales, and
    `scaling` says what one covers. `gate` is None if `activation` names only `up`. Either each
    matrix has a bias, [experts, its rows], or none does. An id of -1 is skipped.
    """
    operands = {
        "tokens": tokens,
        "expert_ids": expert_ids,
        "router_weights": router_weights,
        "gate": buffer_of(gate),
        "up": buffer_of(up),
        "down": buffer_of(down),
        "out": out,
        "gate_scales": gate_scales,
        "up_scales": up_scales,
        "down_scales": down_scales,
        "gate_bias": gate_bias,
        "up_bias": up_bias,
        "down_bias": down_bias,
        "workspace": workspace,
    }
    words = ["moe", f"activation={activation}", f"scale_fmt={scale_fmt}", f"scaling={scaling}"]
    words += _told_of_packed_experts(gate, up, down)
    launch(runtime or DEFAULT, words, operands, **options)
