"""Tiny models with random weights, and how to judge what they compute."""

import copy
import json
import re

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_gpu = pytest.mark.skipif(DEVICE != "cuda", reason="it needs a GPU")

# The families share their sizes, and so their kernels.
HIDDEN, VOCABULARY, BATCH, LENGTH = 256, 384, 2, 16
ENCODER = {
    "hidden_size": HIDDEN,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "initializer_range": 0.05,
}
TOKENS = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER = ENCODER | TOKENS | {"num_key_value_heads": 1, "head_dim": 128}
ROUTED = DECODER | {"num_experts_per_tok": 2, "moe_intermediate_size": 256}
# Rounding may send a token to another expert, which before the last block changes every later one.
UNROUTED = ROUTED | {"num_local_experts": 4, "num_experts_per_tok": 4}
WHISPER = {"layers": 2, "attention_heads": 2, "ffn_dim": 256}

FAMILIES = {
    "llama": ("LlamaForCausalLM", DECODER),
    "qwen2": ("Qwen2ForCausalLM", DECODER),
    "qwen3": ("Qwen3ForCausalLM", DECODER | {"tie_word_embeddings": True}),
    "gemma": ("Gemma3ForCausalLM", DECODER),
    "phi": ("Phi3ForCausalLM", DECODER),
    "qwen3-moe": ("Qwen3MoeForCausalLM", ROUTED | {"num_experts": 4, "mlp_only_layers": [0]}),
    "mixtral": ("MixtralForCausalLM", UNROUTED),
    "gpt-oss": ("GptOssForCausalLM", UNROUTED),
    "deepseek": (
        "DeepseekV3ForCausalLM",
        ROUTED
        | {"n_routed_experts": 4, "n_group": 1, "topk_group": 1, "first_k_dense_replace": 1}
        | {"q_lora_rank": 256, "kv_lora_rank": 128, "num_key_value_heads": 2, "head_dim": 64},
    ),
    "nemotron": (
        "NemotronHForCausalLM",
        ROUTED
        | {"layers_block_type": ["attention", "moe"], "n_routed_experts": 4}
        | {"moe_shared_expert_intermediate_size": 256},
    ),
    "gemma-vision": (
        "Gemma3ForConditionalGeneration",
        {
            "text_config": DECODER,
            "vision_config": ENCODER
            | {"image_size": 16, "patch_size": 4, "vision_use_head": False},
        }
        | {"mm_tokens_per_image": 4, "image_token_index": 0},
    ),
    "gpt2": ("GPT2LMHeadModel", TOKENS | {"n_embd": HIDDEN, "n_layer": 2, "n_head": 2}),
    "bert": ("BertForMaskedLM", ENCODER | TOKENS),
    "vit": (
        "ViTForImageClassification",
        ENCODER | {"image_size": 12, "patch_size": 4, "num_labels": VOCABULARY},
    ),
    "whisper": (
        "WhisperForConditionalGeneration",
        {f"{half}_{key}": it for half in ("encoder", "decoder") for key, it in WHISPER.items()}
        | TOKENS
        | {"d_model": HIDDEN, "max_source_positions": LENGTH, "decoder_start_token_id": 1},
    ),
}


def tiny(family, dtype=torch.bfloat16, device=DEVICE, **keys):
    """The same model each time, whose weights bf16 holds exactly."""
    name, sizes = FAMILIES[family]
    kind = getattr(transformers, name)
    torch.manual_seed(0)
    model = kind(kind.config_class(**copy.deepcopy(sizes) | keys)).eval()
    for name, parameter in model.named_parameters():
        if name.endswith("bias") or not parameter.any():
            parameter.data.normal_(std=0.1)
        parameter.data = parameter.data.bfloat16().to(dtype)
    return model.to(device)


def tokens(batch=BATCH, length=LENGTH):
    return torch.randint(3, VOCABULARY, (batch, length), generator=torch.manual_seed(1)).to(DEVICE)


def inputs_of(model):
    """The same each time."""
    config, ids = model.config, tokens().to(model.device)

    def normal(*shape):
        return torch.randn(BATCH, *shape).bfloat16().to(model.device, model.dtype)

    if model.main_input_name == "pixel_values":
        return {"pixel_values": normal(3, config.image_size, config.image_size)}
    if model.main_input_name == "input_features":
        features = normal(config.num_mel_bins, 2 * config.max_source_positions)
        return {"input_features": features, "decoder_input_ids": ids}
    if hasattr(config, "vision_config"):
        size = config.vision_config.image_size
        ids[:, : config.mm_tokens_per_image] = config.image_token_index
        return {"input_ids": ids, "pixel_values": normal(3, size, size)}
    return {"input_ids": ids}


def logits_of(model):
    return model(**inputs_of(model)).logits


def error_of(values, exact):
    """That of the median row, since rounding may send a token to another expert."""
    return ((values.float() - exact).norm(dim=-1) / exact.norm(dim=-1)).median()


def assert_as_accurate(ours, stock, exact):
    """tilejit rounds no more often than PyTorch does, and a quarter allows for chance."""
    assert error_of(ours, exact) <= 1.25 * error_of(stock, exact)


def without_sizes(problems):
    """The problems of a call, whatever their numbers of tokens."""
    products = (each for each in problems if each["op"] not in ("pack", "unpack"))
    return {json.dumps(each | {"m": 0, "tokens": 0}, sort_keys=True) for each in products}


def save_quantised(folder, family, format, layers=r"(_proj|\.w[123]|\.c_attn|\.c_fc)$", **keys):
    """Writes `stored`, with random layers in that format, and `plain`, with their values."""
    stored, plain = folder / "stored", folder / "plain"
    dtype = getattr(torch, format.dtype)
    tiny(family, dtype, "cpu", **keys).save_pretrained(plain)
    floats = load_file(plain / "model.safetensors")
    floats = {name: tensor.clone() for name, tensor in floats.items()}
    tensors = dict(floats)
    for name, weight in floats.items():
        layer = name.removesuffix(".weight")
        if re.search(layers, layer):
            turned = torch.t if family == "gpt2" else torch.detach
            made, values = format.make(*turned(weight).shape)
            del tensors[name]
            tensors |= {f"{layer}.{last}": it.contiguous() for last, it in made.items()}
            floats[name] = turned(values).contiguous()
    config = json.loads((plain / "config.json").read_text())
    stored.mkdir()
    config["quantization_config"] = format.quantization
    (stored / "config.json").write_text(json.dumps(config))
    save_file(tensors, stored / "model.safetensors")
    save_file(floats, plain / "model.safetensors")
    return stored, plain


def load_stock(folder, dtype):
    name = json.loads((folder / "config.json").read_text())["architectures"][0]
    return getattr(transformers, name).from_pretrained(folder, dtype=dtype, device_map=DEVICE)
