"""These tests need vLLM. They use a GPU if there is one."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

import hopper  # noqa: F401


@pytest.fixture(autouse=True)
def compile_on_demand(monkeypatch):
    """Preparing every size of every layer would take minutes."""
    monkeypatch.setattr("tilejit.vllm._model.prepare", lambda problems, device: None)
