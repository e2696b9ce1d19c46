"""The ops between a layer's GEMMs, in PyTorch's float64. Each takes a problem and its operands."""

import torch


def normalised(x, kind, weight, epsilon):
    x = x.double()
    if kind == "layer":
        x = x - x.mean(-1, keepdim=True)
    x = x * (x.square().mean(-1, keepdim=True) + epsilon).rsqrt()
    return x if weight is None else x * (weight.double() + (kind == "gemma"))


def norm(
    problem, out, weight=None, bias=0, residual=None, residual_out=None, epsilon=1e-6, **given
):
    x = given["in"]
    if residual is not None:
        x = x + residual
        (residual if residual_out is None else residual_out)[:] = x
    out[:] = normalised(x, problem.get("kind"), weight, epsilon) + bias


def rope(problem, k, cos=None, sin=None, positions=None, slots=None, epsilon=1e-6, **given):
    given["k"] = k
    for name in given.keys() & {"q", "k"}:
        x = given[name].double().clone()
        if "norm" in problem:
            x = normalised(x, problem["norm"], given.get(f"{name}_weight"), epsilon)
        if cos is not None:
            rows, half = slice(len(x)) if positions is None else positions.long(), cos.shape[1]
            c, s = cos[rows, None].double(), sin[rows, None].double()
            first, second = slice(half), slice(half, 2 * half)
            if problem.get("pairing") == "adjacent":
                first, second = slice(0, 2 * half, 2), slice(1, 2 * half, 2)
            a, b = x[..., first], x[..., second]
            x[..., first], x[..., second] = a * c - b * s, b * c + a * s
        given[name][:] = x
    for name in "kv" if slots is not None else ():
        cache, scale = given[f"{name}_cache"], given.get(f"{name}_scale", torch.ones_like(slots[0]))
        values = (given[name].float() / scale.reshape(-1, 1)).to(cache.dtype)
        for token, slot in enumerate(slots.tolist()):
            if slot >= 0:
                cache[divmod(slot, cache.shape[1])] = values[token]


def attention(problem, q, out, lengths, causal=1, window=0, soft_cap=0, scale=None, **given):
    each = len(q) // len(lengths)
    starts = given["starts"].tolist() if "starts" in given else range(0, len(q) + 1, each)
    for index, length in enumerate(lengths.tolist()):
        rows, keys = slice(starts[index], starts[index + 1]), torch.arange(length, device=q.device)
        at = keys + (given["padding"][index] if "padding" in given else 0)
        size = given["k_cache"].shape[1]
        pages = given["page_table"][index, at // size].long() if "page_table" in given else index

        def stored(name, pages=pages, slots=at % size):
            heads = given[f"{name}_cache"][pages, slots].double()
            if f"{name}_scale" in given:
                heads = heads * given[f"{name}_scale"].reshape(-1, 1)
            return heads.repeat_interleave(q.shape[1] // heads.shape[1], 1)

        logits = torch.einsum("qhd,khd->hqk", q[rows].double(), stored("k"))
        logits *= scale or q.shape[2] ** -0.5
        if soft_cap:
            logits = soft_cap * (logits / soft_cap).tanh()
        behind = torch.arange(length - len(q[rows]), length, device=q.device)[:, None] - keys
        hidden = ((behind < 0) & bool(causal)) | (behind.abs() >= (window or 1 << 30))
        weights = logits.exp().masked_fill(hidden, 0)
        total = weights.sum(2, keepdim=True)
        if "sinks" in given:
            total = total + given["sinks"].double().exp()[:, None, None]
        out[rows] = torch.einsum("hqk,khd->qhd", weights / total.clamp(min=1e-300), stored("v"))


def route(problem, logits, expert_ids, router_weights, renormalize=0, scale=1, bias=0, **groups):
    assert groups.get("groups", 1) == 1
    is_sigmoid = problem.get("scoring") == "sigmoid"
    scores = logits.double().sigmoid() if is_sigmoid else logits.double().softmax(1)
    ids = (scores + bias).argsort(dim=1, descending=True, stable=True)[:, : expert_ids.shape[1]]
    shares = scores.gather(1, ids)
    expert_ids[:] = ids
    router_weights[:] = scale * shares / (shares.sum(1, keepdim=True) if renormalize else 1)
