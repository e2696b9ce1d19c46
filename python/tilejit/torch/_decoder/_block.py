"""Llama's decoder block, in which each GEMM may start to read its weights early.

The first norm waits for all the work before it, which may have written weights. After it come only
kernels that write none, unless a part has a hook or an adapter. So the rest can promise
`constant_weights`.
"""

from typing import Any

import torch
from torch import Tensor

from tilejit._watching import is_watched
from tilejit.torch._classes import Mixin, must_be_called
from tilejit.torch._decoder._norm import Norm
from tilejit.torch._decoder._rotary import RotaryAttention, inputs_in
from tilejit.torch._layers import Linear, PackedLinear
from tilejit.torch._linear import product
from tilejit.torch._mlp import Mlp


def _is_bare(module: Any, kinds: Any, x: Tensor) -> bool:
    return isinstance(module, kinds) and not must_be_called(module, x.device)


class Block(Mixin):
    """It has the bits of its parts, called one by one."""

    input_layernorm: Any
    self_attn: Any
    post_attention_layernorm: Any
    mlp: Any

    def _takes(self, x: Tensor, angles: Any, cache: Any) -> bool:
        attention, norms = self.self_attn, (self.input_layernorm, self.post_attention_layernorm)
        return (
            not is_watched(torch, (x,))  # A compiler may put any kernel between ours.
            and all(_is_bare(norm, Norm, x) and norm.takes(x) for norm in norms)
            and _is_bare(attention, RotaryAttention, x)
            and _is_bare(attention.o_proj, (Linear, PackedLinear), x)
            and attention.takes(x, angles)
            and attention.has_bare_projections(x)
            and (cache is None or type(cache).__module__ == "transformers.cache_utils")
        )

    def _feed_forward(self, x: Tensor) -> Tensor:
        mlp = self.mlp
        is_bare = _is_bare(mlp, Mlp, x) and _is_bare(mlp.down_proj, (Linear, PackedLinear), x)
        if not (is_bare and (fused := mlp.fused(x.device))):
            out: Tensor = mlp(x)
            return out
        rows = x.flatten(0, 1)
        hidden = product(rows, fused.gate, fused.up, fused.activation, constant_weights=True)
        return product(hidden, mlp.down_proj.matrix(), constant_weights=True).view(x.shape)

    def forward(self, hidden_states: Tensor, *arguments: Any, **keywords: Any) -> Any:
        x, attention = hidden_states, self.self_attn
        angles, mask, cache, others = inputs_in(keywords)
        if arguments or not self._takes(x, angles, cache):
            return super().forward(x, *arguments, **keywords)

        write = attention.set_slots_aside(x, angles, cache)
        normed = self.input_layernorm.normalise(x)
        mixed, _ = attention.mix(normed, angles, mask, cache, write, True, others)
        residual = product(mixed.flatten(0, 1), attention.o_proj.matrix(), constant_weights=True)
        normed = self.post_attention_layernorm.normalise(
            x, residual=residual, constant_weights=True
        )
        return residual.view(x.shape).add_(self._feed_forward(normed))
