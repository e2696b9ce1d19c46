"""These tests need a GPU, PyTorch, CuPy and Transformers."""

import importlib.util
import os

import pytest

import tilejit


def why_not():
    for module in ("torch", "cupy", "transformers"):
        if importlib.util.find_spec(module) is None:
            return f"{module} is not installed"
    return tilejit.Runtime().info()["driver"].get("error")


class Unavailable(pytest.Module):
    def collect(self):
        (pytest.fail if os.environ.get("TILEJIT_REQUIRE_GPU") else pytest.skip)(why_not())


def pytest_pycollect_makemodule(module_path, parent):
    return Unavailable.from_parent(parent, path=module_path) if why_not() else None


@pytest.fixture(autouse=True)
def fresh_state():
    import torch

    torch.manual_seed(0)
    torch.compiler.reset()
    tilejit.set_default_runtime(tilejit.Runtime())
