"""Attention modules like Llama's, in which one launch normalises, rotates and caches the heads."""

import json
import types
from typing import Any

import torch
from torch import Tensor
from vllm.model_executor.layers.attention import attention as stock
from vllm.model_executor.layers.layernorm import RMSNorm
from vllm.model_executor.layers.rotary_embedding import RotaryEmbedding
from vllm.utils.torch_utils import LayerNameType, _encode_layer_name, _resolve_layer_name

from tilejit.torch._decoder._rotary import family_of
from tilejit.vllm._attention import Attention
from tilejit.vllm._operator import LIBRARY, launch

_OWN_CLASSES = {
    f"vllm.model_executor.models.{name}"
    for name in (
        "gpt_oss.OAIAttention",
        "llama.LlamaAttention",
        "mistral.MistralAttention",
        "qwen3.Qwen3Attention",
        "qwen3_moe.Qwen3MoeAttention",
    )
}
"""vLLM runs Llama itself, and some others, from Transformers' classes."""


def _norms(module: Any) -> list[Any]:
    return [module._modules[name] for name in ("q_norm", "k_norm") if name in module._modules]


def _has_plain_table(rotary: Any) -> bool:
    forwards = ("forward", "forward_native", "forward_cuda")
    return (
        isinstance(rotary, RotaryEmbedding)
        and all(getattr(type(rotary), it) is getattr(RotaryEmbedding, it) for it in forwards)
        and rotary.is_neox_style
        and rotary.rotary_dim % 16 == 0
    )


def is_like_llama(module: Any) -> bool:
    """Whether it only projects, perhaps normalises, rotates, attends and projects again."""
    if f"{type(module).__module__}.{type(module).__name__}" in _OWN_CLASSES:
        is_known = _has_plain_table(module.rotary_emb)
    else:
        is_known = family_of(module, "Attention") is not None
    return (
        is_known
        and "qkv_proj" in module._modules
        and not getattr(module, "do_llama_4_scaling", False)
        and module.attn.kv_sharing_target_layer_name is None
        and all(
            isinstance(norm, RMSNorm) and norm.weight.shape == (module.attn.head_size,)
            for norm in _norms(module)
        )
    )


class Rotary:
    """How one such module is computed."""

    OP = "rope"

    def __init__(self, module: Any, attention: Attention) -> None:
        self.norms = _norms(module)
        kind = {"norm": "rms"} if self.norms else {}
        self.problems = (json.dumps({"op": "rope"} | attention.dtypes | kind),)

    def install(self, module: Any) -> None:
        module.attn.impl.tilejit_rotary = self
        forward = _forward if "rotary_emb" in module._modules else _forward_of_transformers
        module.forward = types.MethodType(forward, module)


def _attend(
    qkv: Tensor, out: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None, layer_name: Any
) -> None:
    name = _resolve_layer_name(layer_name)
    _, layer, kv_cache, slots = stock.get_attention_context(name)
    counts = [layer.num_heads, layer.num_kv_heads, layer.num_kv_heads]
    q, k, v = qkv.view(len(qkv), -1, layer.head_size).split_with_sizes(counts, 1)
    if slots is not None:  # There are none while vLLM measures its memory.
        rotary = layer.impl.tilejit_rotary
        operands: dict[str, Any] = {"q": q, "k": k, "v": v, "positions": positions, "slots": slots}
        tokens = min(len(slots), len(qkv))
        if len(slots) != len(qkv):
            operands = {key: it[:tokens] for key, it in operands.items() if it is not None}
        operands.update(layer.impl.tilejit.cache_of(layer, kv_cache), cos=cos, sin=sin)
        for key, norm in zip(("q_weight", "k_weight"), rotary.norms, strict=False):
            operands.update({key: norm.weight, "epsilon": norm.variance_epsilon})
        launch(rotary.problems[0], operands)
    stock.unified_attention_with_output(q, k, v, out.view(q.shape), name)


def _schema(
    qkv: Tensor,
    out: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor | None,
    layer_name: LayerNameType,
) -> None:
    """The type of a layer's name depends on the version of PyTorch."""


LIBRARY.define("attend" + torch.library.infer_schema(_schema, mutates_args=["qkv", "out"]))
LIBRARY.impl("attend", _attend, "CompositeExplicitAutograd")
torch.library.register_fake("tilejit::attend", _schema, lib=LIBRARY)


def split_graphs(compilation: Any) -> None:
    """Like vLLM's own attention, the operator must stay out of piecewise CUDA graphs."""
    splitting = compilation.splitting_ops or ()
    if "vllm::unified_attention_with_output" in splitting and "tilejit::attend" not in splitting:
        compilation.splitting_ops = [*splitting, "tilejit::attend"]


def _output_of(layer: Any, x: Tensor) -> Tensor:
    out: Tensor | tuple[Tensor, Any] = layer(x)
    return out[0] if isinstance(out, tuple) else out


def _mix(module: Any, x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None) -> Tensor:
    qkv, layer = _output_of(module.qkv_proj, x), module.attn
    out = qkv.new_empty(qkv.shape[0], layer.num_heads * layer.head_size)
    torch.ops.tilejit.attend(qkv, out, cos, sin, positions, _encode_layer_name(layer.layer_name))
    return _output_of(module.o_proj, out)


def _forward(module: Any, *arguments: Tensor, **named: Tensor) -> Tensor:
    """It takes the positions and the hidden states, in an order that differs between models."""
    first, second = (*arguments, *named.values())
    x, positions = (first, second) if first.is_floating_point() else (second, first)
    cos, sin = module.rotary_emb.cos_sin_cache.chunk(2, -1)
    return _mix(module, x, cos, sin, positions.flatten())


def _forward_of_transformers(
    module: Any, hidden_states: Tensor, position_embeddings: tuple[Tensor, Tensor], **_: Any
) -> tuple[Tensor, None]:
    """There is one sequence. Each row of angles repeats its first half in its second."""
    cos, sin = (it[0, :, : module.attn.head_size // 2] for it in position_embeddings)
    return _mix(module, hidden_states[0], cos, sin, None)[None], None
