"""How `pack` reads a checkpoint's tensors, and how PyTorch traces calls with the result."""

import copy
import io
import json

import pytest
import torch
from machine import DEVICE, integers, product, zeros

import tilejit
from tilejit import Error
from tilejit.torch import gated_linear, linear

GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 32, "sym": True}
NVFP4 = {"quantization": {"quant_algo": "NVFP4"}}
MXFP4 = {"quant_method": "mxfp4"}


def full(value, *shape, dtype=torch.int32):
    return torch.full(shape, value, device=DEVICE).to(dtype)


def gptq(n=16, k=64, **changes):
    return {
        "qweight": torch.randint(1 << 31, (k // 8, n), dtype=torch.int32, device=DEVICE),
        "qzeros": full(0x77777777, k // 32, n // 8),
        "scales": full(1, k // 32, n, dtype=torch.float16),
        "g_idx": torch.arange(k, dtype=torch.int32, device=DEVICE) // 32,
    } | changes


def nvfp4(n, *stack):
    return {
        "weight": full(2, *stack, n, 32, dtype=torch.uint8),
        "weight_scale": full(1, *stack, n, 4, dtype=torch.float8_e4m3fn),
        "weight_scale_2": full(3, *stack, dtype=torch.float32),
        "input_scale": full(1, dtype=torch.float32),
    }


def gpt_oss(n, scale=127):
    return {
        "experts.gate_up_proj_blocks": full(2, 3, n, 2, 16, dtype=torch.uint8),
        "experts.gate_up_proj_scales": full(scale, 3, n, 2, dtype=torch.uint8),
        "experts.gate_up_proj_bias": zeros(3, n),
    }


def packed(n=16):
    return tilejit.pack(gptq(n), GPTQ, dtype=torch.bfloat16)


def test_the_tensors_and_the_config_give_the_problem(called):
    assert repr(tilejit.pack(gptq(), GPTQ)) == "PackedWeights(int4_g32, f16, n=16, k=64)"
    assert tilejit.pack([gptq(), gptq(8)], GPTQ | {"sym": False}).shape == (24, 64)
    assert tilejit.pack([nvfp4(5, 3), nvfp4(7, 3)], NVFP4)[1:].shape == (2, 12, 64)
    assert [w.shape for w in tilejit.pack_interleaved(gpt_oss(10), MXFP4)] == [(3, 5, 64)] * 2
    assert [(each["format"], each["checkpoint"], each.get("parts")) for each in called()] == [
        ("int4_g32", "gptq", None),
        ("int4_g32_zp", "gptq", None),
        ("nvfp4", "modelopt", [5, 7]),
        ("mxfp4", "gpt-oss", None),
    ]


def test_a_config_with_several_formats_needs_the_module():
    config = GPTQ | {"dynamic": {"+:.*down_proj": {"sym": False}}}
    assert tilejit.pack(gptq(), config, module="mlp.down_proj").format == "int4_g32_zp"
    assert tilejit.pack(gptq(), config, module="mlp.up_proj").format == "int4_g32"
    with pytest.raises(Error, match="full name as module"):
        tilejit.pack(gptq(), config)


@pytest.mark.parametrize(
    ("tensors", "config", "message"),
    [
        (gptq, GPTQ | {"desc_act": True}, "desc_act is true.*act-order"),
        (lambda: gptq(g_idx=full(0, 64)), GPTQ, "g_idx is not k // 32.*act-order"),
        (lambda: gptq(qzeros=full(0x77777677, 2, 2)), GPTQ, "qzeros holds zero points other"),
        (gptq, GPTQ | {"checkpoint_format": "gptq_v2"}, "qzeros holds zero points other"),
        (lambda: gptq(qzeros=None), GPTQ | {"sym": False}, "needs qzeros"),
        (lambda: gptq(qzeros=full(0, 2, 3)), GPTQ | {"sym": False}, r"qzeros is \[2, 3\]"),
        (lambda: gptq(qweight=zeros(8, 16)), GPTQ, "qweight is bf16"),
        (lambda: gptq(qweight=full(0, 8)), GPTQ, r"qweight is \[8\]"),
        (lambda: gptq(weight=zeros(1)), GPTQ, "qweight and weight are both given"),
        (lambda: gptq(pre_quant_scale=zeros(64)), GPTQ, "pre_quant_scale is no tensor"),
        (lambda: gptq(weight_shape=full(16, 2)), GPTQ, r"weight_shape holds \[16, 16\]"),
        (lambda: gpt_oss(4, scale=255), MXFP4, "gate_up_proj_scales holds 255"),
        (lambda: [gptq(), gptq(k=32)], GPTQ, "differ only in N"),
        (lambda: [gptq(), gptq(scales=zeros(2, 16))], GPTQ, "scales of the parts"),
        (lambda: [gptq(12), gptq(12)], GPTQ | {"sym": False}, "multiple of 8"),
        (list, GPTQ, "must be a mapping"),
    ],
)
def test_refusals_name_the_tensor_or_the_key(tensors, config, message):
    with pytest.raises(Error, match=message):
        tilejit.pack(tensors(), config)


def test_packed_weights_are_copied_but_never_saved():
    w = packed()
    assert copy.copy(w).buffer is w.buffer
    clone = copy.deepcopy(w)
    assert clone.buffer.data_ptr() != w.buffer.data_ptr()
    assert torch.equal(tilejit.unpack(clone), tilejit.unpack(w))
    with pytest.raises(Error, match="cannot be pickled"):
        torch.save({"w": w}, io.BytesIO())


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_calls_compile_into_one_graph_for_every_size(backend):
    w, bias = packed(), integers(16)

    def layers(x, other):
        out = x.new_empty(x.shape[0], 16)
        tilejit.gemm(x, w, out, b_up=other, epilogue="gate + up")
        return out, linear(x, w, bias), gated_linear(x, w, other), tilejit.unpack(other)

    compiled = torch.compile(layers, backend=backend, fullgraph=True, dynamic=True)
    other = packed()
    for m in (3, 70):
        x = integers(m, 64)
        with torch._dynamo.config.patch(error_on_recompile=True):
            results = compiled(x, other)
        assert all(map(torch.equal, results, layers(x, other)))


def test_moe_is_traced_with_packed_experts():
    gate, up = tilejit.pack_interleaved(gpt_oss(128), MXFP4)
    graphs, workspace = [], zeros(1 << 20, dtype=torch.uint8)

    def layer(x, ids, weights):
        out = torch.empty_like(x)
        tilejit.moe(x, ids, weights, gate, up, up, out, workspace=workspace)
        return out

    def keep(graph, _):
        graphs.append(graph.code)
        return graph

    compiled = torch.compile(layer, backend=keep, fullgraph=True, dynamic=True)
    compiled(integers(5, 64), full(1, 5, 2), zeros(5, 2))
    (code,) = graphs
    assert "'weight_format=mxfp4', 'dtype=bf16', 'intermediate=64', 'hidden=64'" in code


def test_linear_exports_and_passes_a_gradient_on():
    class Layer(torch.nn.Module):
        w = packed()

        def forward(self, x):
            return linear(x, self.w)

    x = integers(3, 64)
    exported = torch.export.export(Layer(), (x,), strict=False).module()
    assert torch.equal(exported(x), product(x, tilejit.unpack(Layer.w)))
    of_output = integers(3, 16)
    Layer()(x.requires_grad_()).backward(of_output)
    assert torch.equal(x.grad, of_output @ tilejit.unpack(Layer.w))


def test_a_warmed_model_needs_no_other_kernel(tmp_path):
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 1, "vocab_size": 64}
    config = {"model_type": "llama", "dtype": "bfloat16", "quantization_config": GPTQ, **sizes}
    (tmp_path / "config.json").write_text(json.dumps(config))
    manifest = tilejit.Manifest.from_model(tmp_path, max_tokens=2, layout="transformers")
    assert not tilejit.Runtime(cache_dir=tmp_path / "cache").warm(manifest).failures
    tilejit.set_default_runtime(tilejit.Runtime(cache_dir=tmp_path / "cache", on_miss="fail"))
    x, w = integers(2, 64), packed(64)
    assert linear(gated_linear(x, w, w), w).shape == (2, 64)
