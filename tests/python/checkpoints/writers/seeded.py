"""Tiny mixtures of experts with random weights, since no published one is small enough."""

import torch
from transformers import AutoModelForCausalLM, GptOssConfig, Qwen3MoeConfig
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from . import read_config, read_tensors, save

# The weights are large enough that the layers, and not the embeddings, decide the logits.
COMMON = {
    "vocab_size": 49152,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "initializer_range": 0.05,
    "tie_word_embeddings": False,
}


def saved(config, stored):
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(stored)
    return read_tensors(stored)


def qwen3_moe(stored):
    """The first of its three decoder blocks is dense."""
    config = Qwen3MoeConfig(
        **COMMON,
        hidden_size=256,
        intermediate_size=512,
        moe_intermediate_size=128,
        num_hidden_layers=3,
        mlp_only_layers=[0],
        num_experts=8,
        num_experts_per_tok=4,
        norm_topk_prob=True,
    )
    return saved(config, stored)


def gpt_oss(stored):
    """As with the real one's 2,880, its sizes are not multiples of 128.

    Transformers can read MXFP4 on a CPU but not write it, so the codes and scales are drawn.
    """
    config = GptOssConfig(
        **COMMON,
        hidden_size=320,
        intermediate_size=192,
        num_hidden_layers=2,
        num_local_experts=8,
        num_experts_per_tok=4,
        sliding_window=32,
    )
    plain = {
        name: torch.randn_like(tensor) / 4 if name.endswith("bias") else tensor.clone()
        for name, tensor in saved(config, stored).items()
    }
    tensors = dict(plain)
    for name in [name for name in plain if name.endswith("_proj")]:
        experts, k, n = tensors.pop(name).shape
        # Some of the gate's and up's outputs then reach the clamp at 7.
        least = 122 if name.endswith("gate_up_proj") else 118
        blocks = torch.randint(256, (experts, n, k // 32, 16), dtype=torch.uint8)
        scales = torch.randint(least, least + 3, blocks.shape[:-1], dtype=torch.uint8)
        tensors |= {f"{name}_blocks": blocks, f"{name}_scales": scales}
        plain[name] = convert_moe_packed_tensors(blocks, scales)
    kept = [
        "model.layers.*.self_attn",
        "model.layers.*.mlp.router",
        "model.embed_tokens",
        "lm_head",
    ]
    quantization = {"quant_method": "mxfp4", "modules_to_not_convert": kept}
    save(stored, read_config(stored) | {"quantization_config": quantization}, tensors)
    return plain
