"""Whether an accelerated model's layers reach tilejit, whatever else has wrapped them."""

import copy

import pytest
import torch
from accelerate import cpu_offload, dispatch_model
from accelerate.hooks import AlignDevicesHook, add_hook_to_module, remove_hook_from_module
from machine import DEVICE, integers
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.utils import parametrize, prune

import tilejit
from tilejit.torch import accelerate, report, restore, warm

FUSED, APART = {"relu(gate) * up", None}, {None}


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        options = {"bias": False, "dtype": torch.bfloat16, "device": DEVICE}
        self.gate_proj, self.up_proj = (nn.Linear(8, 16, **options) for _ in range(2))
        self.down_proj, self.act_fn = nn.Linear(16, 8, **options), nn.ReLU()

    def forward(self, x):
        return self.down_proj(self.act_fn(self.gate_proj(x)) * self.up_proj(x))


class MergedMlp(nn.Module):
    def __init__(self, is_gate_first=True):
        super().__init__()
        options = {"dtype": torch.bfloat16, "device": DEVICE}
        self.gate_up_proj, self.down_proj = nn.Linear(8, 32, **options), nn.Linear(16, 8, **options)
        self.activation_fn, self.is_gate_first = nn.ReLU(), is_gate_first

    def forward(self, x):
        first, second = self.gate_up_proj(x).chunk(2, dim=-1)
        gate, up = (first, second) if self.is_gate_first else (second, first)
        return self.down_proj(up * self.activation_fn(gate))


@pytest.fixture
def model():
    """Its weights and inputs are -1, 0 or 1, so that nothing is rounded before the output."""
    model = nn.Sequential(Mlp()).requires_grad_(False)
    for parameter in model.parameters():
        parameter.copy_(integers(*parameter.shape).sign())
    return model


def epilogues(called):
    return {problem.get("epilogue") for problem in called()}


def with_device_map(model):
    dispatch_model(model, {"0": 0 if DEVICE == "cuda" else "cpu"}, force_hooks=True)
    assert hasattr(model[0].gate_proj, "_hf_hook")


def offloaded(model):
    cpu_offload(model, execution_device=torch.device(DEVICE))
    assert model[0].gate_proj.weight.is_meta


def once_hooked(model):
    for module in model.modules():
        add_hook_to_module(module, AlignDevicesHook())
    remove_hook_from_module(model, recurse=True)


@pytest.mark.filterwarnings("error:.*may not call tilejit")
@pytest.mark.parametrize("is_wrapped_first", [True, False])
@pytest.mark.parametrize(
    ("wrap", "wanted"), [(with_device_map, FUSED), (offloaded, APART), (once_hooked, FUSED)]
)
def test_hooked_layers_call_tilejit(wrap, wanted, is_wrapped_first, model, called):
    x = integers(4, 8).sign()
    right = copy.deepcopy(model)(x)
    for step in (wrap, accelerate, accelerate) if is_wrapped_first else (accelerate, wrap):
        step(model)
    assert torch.equal(model(x), right)
    assert epilogues(called) == wanted
    assert len(called()) == 2


@pytest.mark.parametrize("name", ["weight", "bias"])
@pytest.mark.parametrize(
    "replace",
    [
        lambda layer, name: prune.l1_unstructured(layer, name, 0.5),
        lambda layer, name: parametrize.register_parametrization(layer, name, nn.ReLU()),
    ],
)
@torch.no_grad()
def test_a_replaced_parameter_is_used(replace, name, called):
    layer, x = nn.Linear(8, 16, dtype=torch.bfloat16, device=DEVICE), integers(4, 8)
    for parameter in layer.parameters():
        parameter.copy_(integers(*parameter.shape))
    model = accelerate(nn.Sequential(layer))
    replace(layer, name)
    assert torch.equal(model(x), nn.functional.linear(x, layer.weight, layer.bias))
    assert epilogues(called) == {"acc + bias"}


def test_a_forward_that_cannot_be_reached_is_a_warning(model):
    stock = model[0].up_proj.forward
    model[0].up_proj.forward = lambda x: stock(x)
    with pytest.warns(UserWarning, match=r"'0\.up_proj'.*may not call tilejit"):
        accelerate(model)


@pytest.mark.parametrize("kind", ["forward_hook", "forward_pre_hook"])
def test_global_hooks_see_every_part(kind, model, called):
    x, seen = integers(4, 8), []
    accelerate(model)
    with getattr(nn.modules.module, f"register_module_{kind}")(lambda m, *_: seen.append(m)):
        model(x)
    assert set(seen) == set(model.modules())
    assert epilogues(called) == APART
    model(x)
    assert epilogues(called) == FUSED


@torch.no_grad()
def test_a_model_of_fake_tensors_is_accelerated(called):
    with FakeTensorMode():
        model = accelerate(Mlp())
        graph = make_fx(model)(torch.empty(4, 8, dtype=torch.bfloat16, device=DEVICE))
    calls = [node for node in graph.graph.nodes if node.op == "call_function"]
    assert [(str(call.target), call.args[-1]) for call in calls] == [
        ("tilejit.linear.default", "relu"),
        ("tilejit.linear.default", ""),
    ]
    assert called() == []


def test_an_accelerated_model_compiles_and_is_saved(model, called, tmp_path):
    x = integers(4, 8).sign()
    right = model(x)
    accelerate(model)
    assert torch.equal(torch.compile(model, fullgraph=True, backend="aot_eager")(x), right)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "model.pt2")
    assert torch.equal(torch.export.load(tmp_path / "model.pt2").module()(x), right)
    assert epilogues(called) == FUSED


@torch.no_grad()
@pytest.mark.parametrize("is_gate_first", [True, False])
def test_a_merged_mlp_is_fused_if_its_gate_is_first(is_gate_first, called):
    model, x = MergedMlp(is_gate_first), integers(4, 8).sign()
    for parameter in model.parameters():
        parameter.copy_(integers(*parameter.shape).sign())
    right = model(x)
    assert torch.equal(accelerate(model)(x), right)
    assert ("relu(gate + gate_bias) * (up + up_bias)" in epilogues(called)) == is_gate_first


@pytest.mark.parametrize("wrap", [with_device_map, offloaded, once_hooked])
def test_restore_reaches_hooked_layers(wrap, model, called):
    wrap(model)
    assert report(accelerate(model)).share == 1
    restore(model)(integers(4, 8))
    assert (called(), report(model).share, type(model[0])) == ([], 0, Mlp)


def test_f32_goes_to_pytorch_unless_it_is_strict(model, called):
    x = integers(4, 8).float()
    right = copy.deepcopy(model).float()(x)
    assert torch.equal(accelerate(model).float()(x), right)
    assert called() == []
    with pytest.raises(tilejit.Error, match="is strict"):
        accelerate(model, strict=True)(x)


@pytest.mark.parametrize("wrap", [with_device_map, offloaded])
def test_warm_writes_what_is_called(wrap, model, called, tmp_path):
    wrap(model)
    assert warm(accelerate(model), max_tokens=1, manifest=tmp_path / "warmed.json").failures == []
    model(integers(1, 8))
    assert tilejit.Manifest(tmp_path / "warmed.json").problems == called()
