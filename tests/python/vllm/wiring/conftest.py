"""These tests need vLLM. They run on the mock driver, whether or not the machine has a GPU."""

import json
import logging
import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ.pop("TILEJIT_REQUIRE_GPU", None)

import hopper  # noqa: F401

import tilejit


@pytest.fixture(autouse=True)
def runtime(tmp_path):
    """The default runtime, with an empty cache."""
    tilejit.set_default_runtime(tilejit.Runtime(cache_dir=tmp_path / "cache"))
    return tilejit.default_runtime()


@pytest.fixture
def launches(monkeypatch):
    """Each launch from now on, as its problem, its operands and its options."""
    made, launch = [], tilejit.Plan._launch

    def launch_and_note(plan, words, call, choices):
        made.append((json.loads(plan._words[1]), call.operands, choices))
        launch(plan, words, call, choices)

    monkeypatch.setattr(tilejit.Plan, "_launch", launch_and_note)
    return made


@pytest.fixture
def logged(monkeypatch):
    """The plug-in's records. vLLM replaces the handlers whenever it makes a config."""
    records = []
    monkeypatch.setattr(logging.getLogger("vllm.tilejit"), "handle", records.append)
    return records
