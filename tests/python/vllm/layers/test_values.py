"""Layers that vLLM has built and loaded, against the float matrices of their checkpoints."""

import functools

import checkpoints
import pytest
import torch
from checkpoints import EXPERTS, HEAD, HEADS, KV_HEADS, TOP_K, VOCABULARY
from engine import load
from formats import FORMATS, GPT_OSS
from hopper import DEVICE
from torch.nn import functional
from vllm.model_executor.layers.activation import SiluAndMulWithClamp, SwigluStepAndMul
from vllm.model_executor.layers.fused_moe import FusedMoEFactory

import tilejit.vllm

TOKENS = 7
BLOCK = "model.layers.0"

MODELS = {f"qwen3-{name}": (checkpoints.qwen3, format) for name, format in FORMATS.items()}
MODELS |= {f"gpt-oss-{name}": (checkpoints.gpt_oss, format) for name, format in GPT_OSS.items()}
# These have biases.
MODELS |= {
    f"llama-{name}": (checkpoints.llama, FORMATS[name])
    for name in ("bf16", "gptq-int4", "fp8-static", "ct-fp8-block")
}


class Case:
    """A checkpoint, inputs for its layers, and the outputs that they should give."""

    def __init__(self, name, folder, seed=0):
        make, self.format = MODELS[name]
        self.checkpoint = make(folder, self.format, seed)
        self.is_gpt_oss = make is checkpoints.gpt_oss
        self.experts = None
        if self.is_gpt_oss or "num_experts" in self.checkpoint.config:
            self.experts = f"model.layers.{0 if self.is_gpt_oss else 1}.mlp.experts"
        torch.manual_seed(0)
        dtype = getattr(torch, self.format.dtype)
        self.x = torch.randn(TOKENS, self.checkpoint.config["hidden_size"]).to(dtype)
        self.attended = torch.randn(TOKENS, HEADS * HEAD).to(dtype)
        self.shares, self.ids = torch.rand(TOKENS, EXPERTS).topk(TOP_K)
        self.ids[-1, -1] = -1  # vLLM's padding.

    def product(self, x, module):
        floats = self.checkpoint.floats
        return functional.linear(x.float(), floats[module], floats.get(f"{module}.bias"))

    def mlp(self, module):
        gate, up = (self.product(self.x, f"{module}.{name}_proj") for name in ("gate", "up"))
        if self.is_gpt_oss:
            gate = gate.clamp(max=7)
            hidden = gate * torch.sigmoid(1.702 * gate) * (up.clamp(-7, 7) + 1)
        else:
            hidden = functional.silu(gate) * up
        return self.product(hidden, f"{module}.down_proj")

    def expected(self):
        outputs = {name: self.product(self.x, f"{BLOCK}.self_attn.{name}_proj") for name in "qkv"}
        outputs["o"] = self.product(self.attended, f"{BLOCK}.self_attn.o_proj")
        outputs["head"] = self.product(self.x, "lm_head")
        if not self.is_gpt_oss:
            outputs["mlp"] = self.mlp(f"{BLOCK}.mlp")
        if self.experts:
            outputs["experts"] = sum(
                (self.shares * (self.ids == expert)).sum(1, keepdim=True)
                * self.mlp(f"{self.experts}.{expert}")
                for expert in range(EXPERTS)
            )
        return outputs

    def outputs_of(self, rank, tokens=slice(None)):
        tp = rank.config.parallel_config.tensor_parallel_size
        x, attended, shares, ids = (
            it[tokens].to(DEVICE) for it in (self.x, self.attended, self.shares, self.ids)
        )
        with rank.running() as model:
            block = model.get_submodule(BLOCK)
            attention = block.attn if self.is_gpt_oss else block.self_attn
            widths = [heads * HEAD // tp for heads in (HEADS, KV_HEADS, KV_HEADS)]
            outputs = dict(zip("qkv", first(attention.qkv_proj(x)).split(widths, 1), strict=True))
            outputs["o"] = first(attention.o_proj(attended.chunk(tp, 1)[rank.index]))
            outputs["head"] = model.lm_head.quant_method.apply(model.lm_head, x)
            if not self.is_gpt_oss:
                outputs["mlp"] = block.mlp(x[None])[0]
            if self.experts:
                experts = model.get_submodule(self.experts).routed_experts
                ids = ids.to(experts.quant_method.topk_indices_dtype or torch.int32)
                outputs["experts"] = experts.forward_modular(x, shares, ids)
        return {name: output.float().cpu() for name, output in outputs.items()}

    def check(self, outputs, expected):
        """Rounding to e4m3 is off by 2.7% in the mean, and to bf16 by 0.17%.

        An MLP's output has the errors of up to six such roundings, or a dozen in 16 bits.
        """
        assert outputs.keys() == expected.keys()
        for name, output in outputs.items():
            has_fp8_inputs = self.format.reported.startswith("fp8") and name != "head"
            error = (output - expected[name]).norm() / expected[name].norm()
            assert error < (0.08 if has_fp8_inputs else 0.01), name


def first(output):
    return output[0] if isinstance(output, tuple) else output


def joined(shards):
    """What vLLM's collectives would make of the ranks' outputs."""
    whole = {name: sum(shard[name] for shard in shards) for name in shards[0]}
    for name in ("q", "k", "v", "head"):
        whole[name] = torch.cat([shard[name] for shard in shards], 1)
    assert whole["head"].shape[1] == VOCABULARY
    return whole


def load_all_taken(case, *place, **arguments):
    rank = load(case.checkpoint, *place, **arguments)
    report = tilejit.vllm.report()
    assert all(name.endswith((".gate", ".router")) for name in report.left), report.left
    assert case.format.reported in report.taken.values()
    return rank


@pytest.mark.parametrize("name", MODELS)
def test_layers_and_their_shards(name, tmp_path):
    case = Case(name, tmp_path)
    rank = load_all_taken(case)
    whole = case.outputs_of(rank)
    case.check(whole, case.expected())

    shards = joined([case.outputs_of(load_all_taken(case, index, tp=2)) for index in (0, 1)])
    case.check(shards, case.expected())
    case.check(shards, whole)

    # A token has the same bits alone, which PyTorch on a CPU does not promise.
    for layer, alone in case.outputs_of(rank, slice(2, 3)).items():
        assert DEVICE == "cpu" or torch.equal(alone, whole[layer][2:3]), layer


@pytest.mark.parametrize(
    "name",
    [
        *(f"qwen3-{it}" for it in ("bf16", "fp8-block", "awq", "ct-int4", "modelopt-nvfp4")),
        "gpt-oss-mxfp4",
    ],
)
def test_expert_maps(name, tmp_path):
    case, new = Case(name, tmp_path / "old"), Case(name, tmp_path / "new", seed=1)
    ranks = [load_all_taken(case, index, tp=2, shares_experts=True) for index in (0, 1)]
    assert ranks[1].model.get_submodule(case.experts).routed_experts.local_num_experts == 2
    case.check(joined([case.outputs_of(rank) for rank in ranks]), case.expected())

    for rank in ranks:
        rank.reload(new.checkpoint)
    new.check(joined([new.outputs_of(rank) for rank in ranks]), new.expected())


def test_experts_that_vllm_has_padded(tmp_path):
    case = Case("gpt-oss-mxfp4", tmp_path)
    rank = load_all_taken(case, moe_backend="marlin")
    assert rank.model.get_submodule(case.experts).routed_experts.hidden_size > case.x.shape[1]
    case.check(case.outputs_of(rank), case.expected())


@pytest.mark.parametrize("activation", ["silu", "swiglustep"])
def test_experts_with_a_limit(activation, tmp_path, monkeypatch):
    limit, case = 0.5, Case("qwen3-bf16", tmp_path)
    limited = functools.partial(FusedMoEFactory, activation=activation, swiglu_limit=limit)
    monkeypatch.setattr("vllm.model_executor.models.qwen3_moe.FusedMoEFactory", limited)

    def mlp(module):
        gate, up = (case.product(case.x, f"{module}.{name}_proj") for name in ("gate", "up"))
        both = torch.cat([gate, up], 1)
        with rank.running():
            stock = SiluAndMulWithClamp if activation == "silu" else SwigluStepAndMul
            return case.product(stock(limit).forward_native(both), f"{module}.down_proj")

    rank, expected = load_all_taken(case), case.expected()
    monkeypatch.setattr(case, "mlp", mlp)
    case.check(case.outputs_of(rank), expected | {"experts": case.expected()["experts"]})


def tensors_of(model):
    return dict([*model.named_parameters(), *model.named_buffers()])


# vLLM cannot reload gpt-oss's 16-bit experts, since it copies them without their loaders.
@pytest.mark.parametrize("name", [name for name in MODELS if name != "gpt-oss-bf16"])
def test_a_reload_keeps_addresses_and_restores_everything(name, tmp_path):
    old, new = Case(name, tmp_path / "old"), Case(name, tmp_path / "new", seed=1)
    rank = load_all_taken(old)
    addresses = {name: it.data_ptr() for name, it in tensors_of(rank.model).items()}
    for parameter in rank.model.parameters():  # The deepest sleep keeps only the buffers.
        parameter.data.zero_()
    rank.reload(new.checkpoint)
    assert {name: it.data_ptr() for name, it in tensors_of(rank.model).items()} == addresses
    new.check(new.outputs_of(rank), new.expected())
