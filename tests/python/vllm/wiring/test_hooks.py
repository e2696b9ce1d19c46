"""How the plug-in meets vLLM, and a vLLM that it does not know."""

import checkpoints
import pytest
import torch
import vllm
from engine import load
from formats import FORMATS
from vllm.config import LoadConfig
from vllm.model_executor.model_loader import base_loader, get_model_loader

import tilejit
import tilejit_vllm
from tilejit.vllm import _hooks


def test_an_untested_version_gets_a_warning(logged, monkeypatch):
    monkeypatch.setattr(_hooks, "_HOOKS", {})
    _hooks.install.__wrapped__()
    assert logged == []
    monkeypatch.setattr(vllm, "__version__", "0.99.0")
    _hooks.install.__wrapped__()
    (record,) = logged
    assert record.levelname == "WARNING"
    assert record.getMessage().endswith("tested with vLLM 0.35.0, but this is 0.99.0")


def test_a_hook_that_has_gone_is_an_error(monkeypatch):
    monkeypatch.delattr(base_loader, "process_weights_after_loading")
    with pytest.raises(tilejit.Error, match=r"process_weights_after_loading.*unset TILEJIT_VLLM"):
        _hooks.install.__wrapped__()


def test_a_loader_that_bypasses_the_hook_is_an_error():
    tilejit_vllm.register()
    with pytest.raises(tilejit.Error, match="ipc_cache bypasses"):
        get_model_loader(LoadConfig(load_format="ipc_cache"))


def test_the_gpu_is_idle_after_a_reload(tmp_path, launches, monkeypatch):
    checkpoint = checkpoints.llama(tmp_path, FORMATS["gptq-int4"])
    rank = load(checkpoint)
    launches.clear()
    monkeypatch.setattr(torch.accelerator, "synchronize", lambda: launches.append("idle"))
    rank.reload(checkpoint)
    assert launches[0][0]["op"] == "pack"
    assert launches[-1] == "idle"


def test_a_direct_reload_is_for_16_bit_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_RELOAD_MODE", "direct")
    with pytest.raises(RuntimeError, match="tilejit's quantised weights"):
        load(checkpoints.llama(tmp_path / "int4", FORMATS["gptq-int4"]))

    rank = load(checkpoints.qwen3(tmp_path / "old", FORMATS["bf16"]))
    new = checkpoints.qwen3(tmp_path / "new", FORMATS["bf16"], seed=1)
    rank.reload(new)
    down = "model.layers.0.mlp.down_proj"
    with rank.running() as model:
        out, _ = model.get_submodule(down)(torch.eye(checkpoints.INTERMEDIATE).bfloat16())
    assert torch.equal(out.float().T, new.floats[down])
