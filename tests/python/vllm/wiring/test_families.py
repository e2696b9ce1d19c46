"""The other families that `tilejit warm --model` accepts, with dummy weights."""

import checkpoints
import pytest
from engine import load, warm_and_forbid_compiling
from formats import FORMATS
from vllm.config import ModelConfig
from vllm.model_executor.models import interfaces

import tilejit.vllm

NARROW, READ = "it is too narrow to gain", "another kernel reads its weights"
TOWER = "it is outside the language model"
OWN = "DeepSeekV2FusedQkvAProjLinear has a forward of its own"

MIXTRAL = {"num_local_experts": 4, "num_experts_per_tok": 2}
DEEPSEEK = {
    "head_dim": 64,
    "num_key_value_heads": checkpoints.HEADS,
    "q_lora_rank": 256,
    "kv_lora_rank": 512,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    "first_k_dense_replace": 1,
    "n_routed_experts": 4,
    "n_shared_experts": 1,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 256,
    "n_group": 1,
    "topk_group": 1,
}
NEMOTRON = {
    "num_hidden_layers": 4,
    "hybrid_override_pattern": "M*-E",
    "mamba_num_heads": 8,
    "mamba_head_dim": 64,
    "n_groups": 1,
    "ssm_state_size": 128,
    "n_routed_experts": 4,
    "n_shared_experts": 1,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 256,
    "moe_shared_expert_intermediate_size": 384,
    "n_group": 1,
    "topk_group": 1,
}

VISION = {"depth": 1, "hidden_size": 128, "num_heads": 2, "intermediate_size": 256}
QWEN3_VL = {
    "text_config": checkpoints.SIZES | {"num_hidden_layers": 1},
    "vision_config": VISION | {"out_hidden_size": 256, "deepstack_visual_indexes": []},
}

FAMILIES = [
    ("Qwen3VLForConditionalGeneration", "qwen3_vl", QWEN3_VL, "bf16", {TOWER}),
    ("MistralForCausalLM", "mistral", {}, "awq", set()),
    ("Qwen2ForCausalLM", "qwen2", {}, "fp8-block", set()),
    ("MixtralForCausalLM", "mixtral", MIXTRAL, "fp8-dynamic", {NARROW}),
    ("DeepseekV3ForCausalLM", "deepseek_v3", DEEPSEEK, "bf16", {NARROW, READ, OWN}),
    ("NemotronHForCausalLM", "nemotron_h", NEMOTRON, "bf16", {NARROW, READ}),
]


@pytest.mark.parametrize(
    ("architecture", "kind", "keys", "name", "reasons"), FAMILIES, ids=[it[1] for it in FAMILIES]
)
def test_start_up_compiles_nothing(architecture, kind, keys, name, reasons, tmp_path):
    keys = {"architectures": [architecture], "model_type": kind, "num_hidden_layers": 2} | keys
    checkpoint = checkpoints.Checkpoint(tmp_path, FORMATS[name], 0, **keys).save()
    (tmp_path / "model.safetensors").unlink()  # vLLM would take it to list the quantised layers.
    warm_and_forbid_compiling(checkpoint, tmp_path / "warmed")
    load(checkpoint, load_format="dummy")
    report = tilejit.vllm.report()
    assert FORMATS[name].reported in report.taken.values()
    assert set(report.left.values()) == reasons


def report_of(folder, architecture, kind, keys, **arguments):
    keys = {"architectures": [architecture], "model_type": kind} | keys
    checkpoint = checkpoints.Checkpoint(folder, FORMATS["bf16"], 0, **keys).save()
    load(checkpoint, load_format="dummy", **arguments)
    return tilejit.vllm.report()


def test_the_towers_of_transformers_classes_are_left(tmp_path, monkeypatch):
    # vLLM would ask the model's image processor.
    monkeypatch.setattr(ModelConfig, "_supports_multimodal_inputs", lambda config: True)
    vision = {"hidden_size": 384, "num_hidden_layers": 2, "num_attention_heads": 6}
    keys = {"text_config": QWEN3_VL["text_config"], "vision_config": vision}
    report = report_of(
        tmp_path, "LlavaForConditionalGeneration", "llava", keys, model_impl="transformers"
    )
    assert len(report.taken) == 5
    assert all(name.startswith(("model.language_model.", "lm_head")) for name in report.taken)
    assert set(report.left.values()) == {TOWER}


def test_a_model_with_no_language_model_loads(tmp_path, monkeypatch):
    monkeypatch.setattr(interfaces, "_is_language_model", lambda module: False)
    report = report_of(tmp_path, "Qwen3VLForConditionalGeneration", "qwen3_vl", QWEN3_VL)
    assert list(report.taken) == ["language_model.lm_head"]
