"""These tests need PyTorch and Accelerate. They use a GPU if there is one."""

import machine
import pytest
import torch

import tilejit
from tilejit.torch import _checks

if machine.DEVICE == "cpu":
    _checks.is_on_gpu = lambda tensor: tensor.is_cpu


@pytest.fixture(autouse=True)
def called(tmp_path):
    """Resets what tests share, and returns the problems that the default runtime has run."""
    torch.manual_seed(0)
    torch.compiler.reset()
    manifest = tmp_path / "called.json"
    tilejit.set_default_runtime(tilejit.Runtime(record=manifest))
    return lambda: tilejit.Manifest(manifest).problems if manifest.exists() else []
