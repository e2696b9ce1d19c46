"""Small random models, saved as checkpoints."""

import json

import torch
from formats import plain
from safetensors.torch import save_file

HIDDEN, HEAD, HEADS, KV_HEADS, INTERMEDIATE, VOCABULARY = 256, 128, 4, 2, 512, 384
EXPERTS, TOP_K, EXPERT_SIZE = 4, 2, 256

SIZES = {
    "hidden_size": HIDDEN,
    "head_dim": HEAD,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "intermediate_size": INTERMEDIATE,
    "vocab_size": VOCABULARY,
    "max_position_embeddings": 256,
    "tie_word_embeddings": False,
}


class Checkpoint:
    """A folder with a model. `floats` has each module's matrix, and each bias, by name."""

    def __init__(self, folder, format, seed, **config):
        torch.manual_seed(seed)
        self.folder, self.format, self.tensors, self.floats = folder, format, {}, {}
        self.config = SIZES | {"dtype": format.dtype} | config
        if format.quantization:
            self.config["quantization_config"] = format.quantization
        self.add("model.embed_tokens", VOCABULARY, self.config["hidden_size"], plain)
        self.add_norm("model.norm", self.config["hidden_size"])
        if not self.config["tie_word_embeddings"]:
            is_quantised = (format.quantization or {}).get("lm_head")
            make = format.make if is_quantised else plain
            self.add("lm_head", VOCABULARY, self.config["hidden_size"], make)

    def add(self, module, n, k, make=None, has_bias=False):
        tensors, self.floats[module] = (make or self.format.make)(n, k)
        if has_bias:
            tensors["bias"] = torch.randn(n).bfloat16()
            self.floats[f"{module}.bias"] = tensors["bias"].float()
        self.tensors |= {f"{module}.{name}": it.contiguous() for name, it in tensors.items()}

    def add_norm(self, module, size):
        self.tensors[f"{module}.weight"] = torch.ones(size, dtype=getattr(torch, self.format.dtype))

    def add_attention(self, block, make=None, has_bias=False):
        hidden = self.config["hidden_size"]
        for name, heads in (("q", HEADS), ("k", KV_HEADS), ("v", KV_HEADS)):
            self.add(f"{block}.self_attn.{name}_proj", heads * HEAD, hidden, make, has_bias)
        self.add(f"{block}.self_attn.o_proj", hidden, HEADS * HEAD, make, has_bias)
        self.add_norm(f"{block}.input_layernorm", hidden)
        self.add_norm(f"{block}.post_attention_layernorm", hidden)

    def add_mlp(self, module, size, has_bias=False):
        self.add(f"{module}.gate_proj", size, HIDDEN, has_bias=has_bias)
        self.add(f"{module}.up_proj", size, HIDDEN, has_bias=has_bias)
        self.add(f"{module}.down_proj", HIDDEN, size, has_bias=has_bias)

    def save(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "config.json").write_text(json.dumps(self.config))
        save_file(self.tensors, self.folder / "model.safetensors")
        return self


def llama(folder, format, seed=0, has_bias=True, **config):
    """vLLM runs transformers' classes for it."""
    config |= {"architectures": ["LlamaForCausalLM"], "model_type": "llama"}
    config |= {"attention_bias": has_bias, "mlp_bias": has_bias}
    checkpoint = Checkpoint(folder, format, seed, num_hidden_layers=1, **config)
    checkpoint.add_attention("model.layers.0", has_bias=has_bias)
    checkpoint.add_mlp("model.layers.0.mlp", INTERMEDIATE, has_bias)
    return checkpoint.save()


def mistral(folder, format, **config):
    """vLLM has classes of its own for it."""
    checkpoint = llama(folder, format, has_bias=False, **config)
    checkpoint.config |= {"architectures": ["MistralForCausalLM"], "model_type": "mistral"}
    return checkpoint.save()


def qwen3(folder, format, seed=0, **config):
    """Its first block is dense. It has a second, with experts, if vLLM has those in the format."""
    blocks = 1 + format.has_experts
    config |= {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3"}
    if format.has_experts:
        config |= {"architectures": ["Qwen3MoeForCausalLM"], "model_type": "qwen3_moe"}
        config |= {"num_experts": EXPERTS, "num_experts_per_tok": TOP_K, "mlp_only_layers": [0]}
        config["moe_intermediate_size"] = EXPERT_SIZE
    checkpoint = Checkpoint(folder, format, seed, num_hidden_layers=blocks, **config)
    for block in (f"model.layers.{index}" for index in range(blocks)):
        checkpoint.add_attention(block)
        checkpoint.add_norm(f"{block}.self_attn.q_norm", HEAD)
        checkpoint.add_norm(f"{block}.self_attn.k_norm", HEAD)
    checkpoint.add_mlp("model.layers.0.mlp", INTERMEDIATE)
    if format.has_experts:
        checkpoint.add("model.layers.1.mlp.gate", EXPERTS, HIDDEN, plain)
        for expert in range(EXPERTS):
            checkpoint.add_mlp(f"model.layers.1.mlp.experts.{expert}", EXPERT_SIZE)
    return checkpoint.save()


def gpt_oss(folder, format, seed=0):
    """Some of vLLM's kernels pad its sizes, and two ranks get unequal numbers of groups."""
    hidden, size, block = 320, 224, "model.layers.0"
    config = {"architectures": ["GptOssForCausalLM"], "model_type": "gpt_oss", "swiglu_limit": 7.0}
    config |= {"num_local_experts": EXPERTS, "num_experts_per_tok": TOP_K, "num_hidden_layers": 1}
    config |= {"hidden_size": hidden, "intermediate_size": size, "max_position_embeddings": 131072}
    checkpoint = Checkpoint(folder, format, seed, **config)
    checkpoint.add_attention(block, plain, has_bias=True)
    checkpoint.add(f"{block}.mlp.router", EXPERTS, hidden, plain, has_bias=True)
    checkpoint.tensors[f"{block}.self_attn.sinks"] = torch.zeros(HEADS)
    for name, n, k in (("gate_up_proj", 2 * size, hidden), ("down_proj", hidden, size)):
        stored, floats = zip(*(format.make(n, k) for _ in range(EXPERTS)), strict=True)
        stacks = {key: torch.stack([each[key] for each in stored]) for key in stored[0]}
        tensors = {"_bias": (3 * torch.randn(EXPERTS, n)).bfloat16()}
        if format.quantization:
            tensors["_blocks"] = stacks["weight_packed"].unflatten(2, (-1, 16))
            tensors["_scales"] = stacks["weight_scale"]
        else:
            tensors[""] = stacks["weight"].mT.contiguous()
        checkpoint.tensors |= {
            f"{block}.mlp.experts.{name}{end}": it for end, it in tensors.items()
        }
        parts = {"gate_proj": slice(0, None, 2), "up_proj": slice(1, None, 2)}
        for part, rows in (parts if name == "gate_up_proj" else {name: slice(None)}).items():
            for expert in range(EXPERTS):
                module = f"{block}.mlp.experts.{expert}.{part}"
                checkpoint.floats[module] = floats[expert][rows]
                checkpoint.floats[f"{module}.bias"] = tensors["_bias"][expert, rows].float()
    return checkpoint.save()
