import copy
import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers
from torch import nn
from torch.nn import functional
from torch.profiler import ProfilerActivity

import tilejit
from tilejit.torch import accelerate, gated_linear, linear

SIZES = {
    "hidden_size": 256,
    "intermediate_size": 704,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "vocab_size": 1001,
    "dtype": "bfloat16",
}


def integers(*shape, dtype=torch.bfloat16):
    """Their sums are exact in f32, so any order gives the same."""
    return torch.randint(-2, 3, shape, device="cuda").to(dtype)


def exact_linear(*tensors):
    return functional.linear(*(t if t is None else t.float() for t in tensors)).to(tensors[0].dtype)


@pytest.mark.parametrize("grad_mode", [False, True])
@pytest.mark.parametrize("leading", [(), (0,), (5,), (2, 0, 3), (2, 3, 70)])
@pytest.mark.parametrize("bias_shape", [None, (), (40,)])
def test_linear_matches_pytorch(leading, bias_shape, grad_mode):
    x, w = integers(*leading, 72), integers(40, 72)
    bias = bias_shape if bias_shape is None else integers(*bias_shape)
    with torch.set_grad_enabled(grad_mode):
        assert torch.equal(linear(x, w, bias), exact_linear(x, w, bias))


@torch.no_grad()
def test_linear_takes_any_strides_and_odd_shapes():
    x, w = integers(6, 4, 144), integers(40, 72)
    for case in [
        (x[..., ::2], w),
        (x.transpose(0, 1)[..., 1:73], w),
        (x[0, 0, :72].expand(3, 72), w.T.contiguous().T),
        (x[..., :72], w[0]),
        (x[0, :, :72], w, integers(4, 40)),
        (x[..., :72].half(), w.half()),
        (x[..., :0], w[:, :0], integers(40)),
        (x[..., :72], w[:0]),
    ]:
        assert torch.equal(linear(*case), exact_linear(*case))
    with torch.autocast("cuda", torch.bfloat16):
        got = linear(x[..., :72].float(), w.float())
    assert torch.equal(got, exact_linear(x[..., :72], w))
    with pytest.raises(tilejit.Error, match=r"input is \[6, 4, 144\] and weight is \[40, 72\]"):
        linear(x, w)


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
@torch.no_grad()
def test_layers_compile_once_for_every_size(mode):
    gate, up, bias = integers(40, 72), integers(40, 72), integers(40)

    def layers(x):
        return linear(x, gate, bias) + 1, gated_linear(x, gate, up, activation="relu")

    compiled = torch.compile(layers, fullgraph=True, dynamic=True, mode=mode)
    for turn, m in enumerate((5, 33, 33, 33, 300)):
        x = integers(2, m, 72)
        with torch.compiler.set_stance("fail_on_recompile" if turn else "default"):
            plain, gated = compiled(x)
        assert torch.equal(plain, exact_linear(x, gate, bias) + 1)
        wanted = exact_linear(x.float(), gate).relu() * exact_linear(x.float(), up)
        assert torch.equal(gated, wanted.bfloat16())


@pytest.mark.parametrize(
    ("family", "keys"),
    [
        ("llama", {"tie_word_embeddings": True}),
        ("llama", {"attention_bias": True, "mlp_bias": True, "hidden_act": "gelu_pytorch_tanh"}),
        ("qwen2", {"dtype": "float16"}),
        ("qwen3", {}),
    ],
)
@torch.no_grad()
def test_an_accelerated_model_needs_only_its_manifest_and_is_as_accurate(family, keys, tmp_path):
    config = transformers.AutoConfig.for_model(family, **SIZES | keys)
    config.save_pretrained(tmp_path)
    # Other kinds of attention take another kernel once they are compiled.
    stock = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    stock.cuda().eval()
    for name, parameter in stock.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(std=0.1)
    fast = copy.deepcopy(stock)
    addresses = {name: tensor.data_ptr() for name, tensor in fast.state_dict().items()}
    assert accelerate(fast) is fast
    assert {name: tensor.data_ptr() for name, tensor in fast.state_dict().items()} == addresses

    manifest = tilejit.Manifest.from_model(tmp_path, max_tokens=64, layout="transformers")
    tilejit.Runtime().warm(manifest)
    tilejit.set_default_runtime(tilejit.Runtime(on_miss="fail", record=tmp_path / "called.json"))
    tokens = torch.randint(1001, (2, 20), device="cuda")
    exact = copy.deepcopy(stock).float()(tokens).logits
    # It rounds less often than stock PyTorch, and a tenth allows for chance.
    assert (fast(tokens).logits - exact).norm() <= 1.1 * (stock(tokens).logits - exact).norm()
    recorded = tilejit.Manifest(tmp_path / "called.json").problems
    assert {problem["op"] for problem in recorded} == {"gemm", "norm", "rope", "attention"}
    called = [problem | {"m": "1..64"} for problem in recorded if problem["op"] == "gemm"]
    assert [problem for problem in called if problem not in manifest.problems] == []
    assert any("gate" in problem.get("epilogue", "") for problem in called)

    # With more queries, a compiled graph keeps the model's own attention.
    tokens = tokens[:, :16]
    compiled = torch.compile(fast, fullgraph=True, dynamic=True, backend="aot_eager")
    assert torch.equal(compiled(tokens).logits, fast(tokens).logits)


@torch.no_grad()
def test_a_model_loaded_with_a_device_map_is_accelerated(tmp_path):
    pytest.importorskip("accelerate")
    config = transformers.AutoConfig.for_model("llama", **SIZES)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path)
    on_gpu = ("model.embed_tokens", "model.rotary_emb", "model.layers.0", "model.norm", "lm_head")
    model = transformers.AutoModelForCausalLM.from_pretrained(
        tmp_path, dtype="auto", device_map=dict.fromkeys(on_gpu, 0) | {"model.layers.1": "cpu"}
    )
    assert hasattr(model.model.layers[1].mlp.up_proj, "_hf_hook")
    tokens = torch.randint(1001, (2, 20), device="cuda")
    stock = model(tokens).logits.float()
    accelerate(model)
    with torch.enable_grad(), torch.profiler.profile(activities=[ProfilerActivity.CPU]) as profile:
        fast = model(tokens).logits.float()
    names = [event.name for event in profile.events()]
    assert "TilejitLinear" in names
    assert "aten::linear" not in names
    # Two layers round about twenty times, each by up to 2^-8.
    assert (fast - stock).norm() < 20**0.5 * 2**-8 * stock.norm()


class Mlp(nn.Module):
    def __init__(self, formula):
        super().__init__()
        self.gate_proj, self.up_proj, self.down_proj = (nn.Linear(8, 8) for _ in range(3))
        self.act_fn, self.formula = nn.SiLU(), formula

    def forward(self, x):
        return self.down_proj(self.formula(self.act_fn, self.gate_proj(x), self.up_proj(x)))


@pytest.mark.parametrize(("capability", "warns"), [((9, 0), False), ((8, 0), True)])
def test_no_gain_is_promised_off_hopper(capability, warns, monkeypatch, caplog):
    model = nn.Linear(64, 64, device="cuda", dtype=torch.bfloat16)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    accelerate(model)
    assert ("no faster" in caplog.text) == warns


@torch.no_grad()
def test_only_the_usual_formula_is_fused_and_hooks_still_run():
    model = nn.Sequential(
        Mlp(lambda f, gate, up: up * f(gate)),
        Mlp(lambda f, gate, up: f(up) * gate),
        Mlp(lambda f, gate, up: f(gate) * (up + 1)),
        Mlp(lambda f, gate, up: f(gate.clamp_(max=1)) * up),
    )
    with pytest.raises(tilejit.Error, match="bf16 or f16"):
        accelerate(model)
    accelerate(accelerate(model.cuda().bfloat16()))
    assert [type(module) is Mlp for module in model] == [False, True, True, True]
    seen = []
    model[0].up_proj.register_forward_hook(lambda _, inputs, out: seen.append(out.shape))
    model(integers(3, 8))
    assert seen == [(3, 8)]


def test_two_ranks_of_the_example_share_a_cold_cache(tmp_path):
    transformers.AutoConfig.for_model("llama", **SIZES).save_pretrained(tmp_path)
    example = Path(__file__).parents[3] / "examples/accelerate_model.py"
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--master-addr=127.0.0.1", example, tmp_path, "--cache-dir", tmp_path / "cache"]
    done = subprocess.run(
        [*command, "--batches=2", "--prefill=256"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    first, second = map(json.loads, done.stdout.splitlines())
    assert (
        first["warm_up"]["compiled"] + second["warm_up"]["compiled"] == first["warm_up"]["kernels"]
    )
    assert first["compiles_while_serving"] == second["compiles_while_serving"] == 0
    # Two layers round about twenty times, each by up to 2^-8.
    assert first["decode"]["2"]["logit_difference"] < 20**0.5 * 2**-8
