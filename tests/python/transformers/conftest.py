"""These tests need Transformers 5. Without a GPU, the CPU computes each launch's result."""

import sys
from pathlib import Path

import pytest
import torch
import transformers

import tilejit

sys.path[:0] = [str(Path(__file__).parents[1] / name) for name in ("support", "checkpoints")]
pytest.register_assert_rewrite("families")

import cpu_kernels  # noqa: E402

if not torch.cuda.is_available():
    cpu_kernels.install()
transformers.logging.disable_progress_bar()


def pytest_collection_modifyitems(items):
    """The longest test goes first, so that the others run beside it."""
    items.sort(key=lambda test: "inductor" not in test.name)


@pytest.fixture(autouse=True)
def called(tmp_path):
    """Resets what tests share, and returns the problems that the default runtime has run."""
    torch.manual_seed(0)
    torch.compiler.reset()
    cpu_kernels.packed_matrices.clear()
    manifest = tmp_path / "called.json"
    tilejit.set_default_runtime(tilejit.Runtime(record=manifest))
    with torch.no_grad():
        yield lambda: tilejit.Manifest(manifest).problems if manifest.exists() else []


@pytest.fixture
def launches(monkeypatch):
    """The op of each launch from now on."""
    ops, launch = [], tilejit.Runtime._launch

    def launch_and_note(runtime, words, call, choices):
        ops.append(words[0])
        launch(runtime, words, call, choices)

    monkeypatch.setattr(tilejit.Runtime, "_launch", launch_and_note)
    return ops
