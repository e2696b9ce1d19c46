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

from tilejit.torch import accelerate

FUSED, APART = {"relu(gate) * up", None}, {None}


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        options = {"bias": False, "dtype": torch.bfloat16, "device": DEVICE}
        self.gate_proj, self.up_proj = (nn.Linear(8, 16, **options) for _ in range(2))
        self.down_proj, self.act_fn = nn.Linear(16, 8, **options), nn.ReLU()

    def forward(self, x):
        return self.down_proj(self.act_fn(self.gate_proj(x)) * self.up_proj(x))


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
