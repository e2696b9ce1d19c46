"""After `tilejit warm --model`, nothing is compiled at start-up or later."""

import checkpoints
import pytest
import torch
from checkpoints import HIDDEN
from engine import MAX_TOKENS, load, warm_and_forbid_compiling
from formats import FORMATS, GPT_OSS, Format

import tilejit
import tilejit.vllm

CASES = [(checkpoints.qwen3, name, FORMATS[name], 1) for name in FORMATS]
CASES += [(checkpoints.qwen3, name, FORMATS[name], 2) for name in ("bf16", "fp8-block", "awq")]
CASES += [
    (checkpoints.llama, name, FORMATS[name], 2)
    for name in ("bf16", "gptq-int4", "fp8-static", "ct-fp8-block", "ct-fp8-channel", "ct-nvfp4")
]
CASES += [(checkpoints.gpt_oss, "mxfp4", GPT_OSS["mxfp4"], tp) for tp in (1, 2)]
CASES += [(checkpoints.gpt_oss, "bf16", GPT_OSS["bf16"], 1)]


@pytest.mark.parametrize("is_invariant", [False, True], ids=["usual", "invariant"])
@pytest.mark.parametrize(
    ("make", "format", "tp"),
    [pytest.param(make, it, tp, id=f"{make.__name__}-{name}-{tp}") for make, name, it, tp in CASES],
)
def test_start_up_compiles_nothing(make, format, tp, is_invariant, tmp_path, monkeypatch):
    """vLLM chooses other methods for batch invariance, and the routers are then taken too."""
    monkeypatch.setenv("VLLM_BATCH_INVARIANT", str(int(is_invariant)))
    checkpoint = make(tmp_path / "model", format)
    warm_and_forbid_compiling(checkpoint, tmp_path / "warmed", tp)
    load(checkpoint, tp - 1, tp)
    report = tilejit.vllm.report()
    assert report.compiled == 0
    assert format.reported in report.taken.values()
    assert set(report.left.values()) <= (set() if is_invariant else {"it is too narrow to gain"})


@pytest.mark.parametrize("name", ["bf16", "fp8-block"])
def test_ranks_may_hold_whole_experts(name, tmp_path):
    checkpoint = checkpoints.qwen3(tmp_path / "model", FORMATS[name])
    warm_and_forbid_compiling(checkpoint, tmp_path / "warmed", 2)
    experts = load(checkpoint, 1, 2, shares_experts=True).model.model.layers[1].mlp.experts
    assert experts.routed_experts.quant_method.tilejit.intermediate == checkpoints.EXPERT_SIZE


@pytest.mark.parametrize("name", ["fp8-block", "awq"])
def test_an_unknown_architecture_is_served_from_its_open_problems(name, tmp_path):
    checkpoint = checkpoints.qwen3(tmp_path / "model", FORMATS[name])
    config = tmp_path / "model/config.json"
    known = config.read_text()
    config.write_text(known.replace("Qwen3Moe", "Novel"))
    assert tilejit.Manifest.from_model(config).notes
    warm_and_forbid_compiling(checkpoint, tmp_path / "warmed")
    config.write_text(known)
    with load(checkpoint).running() as model:
        at_start = tilejit.default_runtime().counters()
        dense, sparse = model.model.layers
        for tokens in (1, 33, MAX_TOKENS):
            x = torch.randn(tokens, HIDDEN, dtype=model.model.norm.weight.dtype)
            dense.mlp(x)
            shares, ids = torch.rand(tokens, checkpoints.EXPERTS).topk(checkpoints.TOP_K)
            sparse.mlp.experts.routed_experts.forward_modular(x, shares, ids.int())
    assert tilejit.default_runtime().counters() == at_start


def test_scales_in_powers_of_two(tmp_path, launches):
    format = FORMATS["fp8-block"]
    quantization = format.quantization | {"scale_fmt": "ue8m0"}
    checkpoint = checkpoints.qwen3(tmp_path, Format("", format.make, quantization))
    warm_and_forbid_compiling(checkpoint, tmp_path / "warmed")
    with load(checkpoint).running() as model:
        model.model.layers[0].mlp(torch.randn(3, HIDDEN).bfloat16())
    assert [problem.get("scale_fmt") for problem, _, _ in launches] == ["ue8m0", "ue8m0", None]


def test_a_cold_cache_is_an_error_at_start_up_if_compiling_is_off(tmp_path):
    tilejit.set_default_runtime(tilejit.Runtime(cache_dir=tmp_path / "cold", on_miss="fail"))
    with pytest.raises(tilejit.Error) as failure:
        load(checkpoints.llama(tmp_path, FORMATS["bf16"]))
    assert failure.value.code == "not_cached"


@pytest.mark.parametrize("name", ["bf16", "fp8-block", "gptq-int4"])
def test_no_batch_compiles_or_loads(name, tmp_path, runtime):
    rank = load(checkpoints.qwen3(tmp_path, FORMATS[name]))
    at_start = runtime.counters()
    assert tilejit.vllm.report().compiled == at_start.compiles > 0
    with rank.running() as model:
        dense, sparse = model.model.layers
        for tokens in (0, 1, 2, 9, 17, 33, 65, MAX_TOKENS):
            x = torch.randn(tokens, HIDDEN, dtype=rank.config.model_config.dtype)
            dense.self_attn.qkv_proj(x)
            dense.mlp(x)
            model.lm_head.quant_method.apply(model.lm_head, x)
            shares, ids = torch.rand(tokens, checkpoints.EXPERTS).topk(checkpoints.TOP_K)
            sparse.mlp.experts.routed_experts.forward_modular(x, shares, ids.int())
    assert runtime.counters() == at_start
