"""What a step launches, eagerly and in a compiled graph."""

import dataclasses

import checkpoints
import pytest
import torch
from checkpoints import HIDDEN, TOP_K
from engine import configure, load
from formats import FORMATS, GPT_OSS
from vllm import envs
from vllm.config import CompilationMode
from vllm.forward_context import set_forward_context
from vllm.lora.layers import RowParallelLinearWithLoRA

# What tilejit launches for an MLP. vLLM's quantiser, which Inductor can fuse, does the rest.
MLP_LAUNCHES = {
    "bf16": ["gemm", "gemm"],
    "gptq-int4": ["gemm", "gemm"],
    "fp8-block": ["quantize", "gemm", "gemm"],
    "ct-fp8-channel": ["gemm", "quantize", "gemm"],
    "fp8-static": ["gemm", "gemm"],
}


@pytest.mark.parametrize("name", MLP_LAUNCHES)
@pytest.mark.parametrize("make", [checkpoints.llama, checkpoints.qwen3])
def test_one_graph_serves_every_batch(make, name, tmp_path, launches):
    rank = load(make(tmp_path, FORMATS[name]))
    block = rank.model.model.layers[0]

    def step(x):
        qkv = block.self_attn.qkv_proj(x)
        return qkv[0] if isinstance(qkv, tuple) else qkv, block.mlp(x)

    torch.compiler.reset()
    compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
    x = torch.randn(40, HIDDEN, dtype=rank.config.model_config.dtype)
    torch._dynamo.mark_dynamic(x, 0)
    with rank.running():
        compiled(x)
        with torch.compiler.set_stance("fail_on_recompile"):
            outputs = compiled(x[:5].clone())
        assert all(map(torch.equal, outputs, step(x[:5])))

        launches.clear()
        block.mlp(x)
    assert [problem["op"] for problem, _, _ in launches] == MLP_LAUNCHES[name]
    assert {choices for _, _, choices in launches} == {(0, True, True)}
    weights = {it.untyped_storage().data_ptr() for it in block.mlp.parameters()}
    for _, operands, _ in launches:
        for operand in operands.keys() & {"b", "b_up", "b_scales", "b_up_scales"}:
            assert operands[operand].untyped_storage().data_ptr() in weights


def test_the_whole_block_of_experts_pads_nothing(tmp_path, launches):
    rank = load(checkpoints.gpt_oss(tmp_path, GPT_OSS["mxfp4"]), moe_backend="marlin")
    mlp = rank.model.model.layers[0].mlp
    assert mlp.experts.moe_config.hidden_dim > mlp.hidden_size

    def select_experts(router_logits, **others):
        shares, ids = router_logits.float().topk(TOP_K)
        return shares, ids.int()

    mlp.experts.router.select_experts = select_experts  # vLLM's needs a GPU.
    x = torch.randn(3, mlp.hidden_size).bfloat16()
    launches.clear()
    with rank.running(), set_forward_context(None, rank.config):
        out = mlp(x)
    ((_, operands, _),) = launches
    assert operands["tokens"].data_ptr() == x.data_ptr()
    assert operands["out"].data_ptr() == out.data_ptr()


def test_lora_wraps_a_packed_layer(tmp_path, monkeypatch):
    rank = load(
        checkpoints.qwen3(tmp_path, dataclasses.replace(FORMATS["gptq-int4"], has_experts=False)),
        enable_lora=True,
    )
    layer = rank.model.model.layers[0].mlp.down_proj
    monkeypatch.setattr(RowParallelLinearWithLoRA, "_apply_lora_to_output", lambda _, x, out: -out)
    x = torch.randn(3, layer.input_size).half()
    with rank.running():
        assert torch.equal(RowParallelLinearWithLoRA(layer)(x)[0], -layer(x)[0])


def test_the_key_of_compiled_graphs_tells_what_was_taken(tmp_path):
    def key(**arguments):
        load(checkpoints.llama(tmp_path, FORMATS["bf16"]), **arguments)
        return envs.compile_factors()["TILEJIT_VLLM"]

    assert key() == key() != key(cpu_offload_gb=1)


@pytest.mark.parametrize(
    ("arguments", "mode"),
    [
        ({}, CompilationMode.VLLM_COMPILE),
        ({"compilation_config": {"compile_sizes": [1]}}, CompilationMode.NONE),
        ({"compilation_config": {"compile_ranges_endpoints": [8]}}, CompilationMode.NONE),
        ({"cpu_offload_gb": 1}, CompilationMode.NONE),
    ],
)
def test_batch_invariance_compiles_where_bits_allow(arguments, mode, tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_BATCH_INVARIANT", "1")
    checkpoint = checkpoints.llama(tmp_path, FORMATS["bf16"])
    # vLLM has tuned its own GEMMs for the shapes of Llama-3.1-8B.
    checkpoint.config |= {"hidden_size": 4096, "intermediate_size": 14336}
    checkpoint.config |= {"num_attention_heads": 32, "num_key_value_heads": 8}
    config = configure(checkpoint.save(), enforce_eager=False, **arguments)
    assert config.compilation_config.mode == mode
