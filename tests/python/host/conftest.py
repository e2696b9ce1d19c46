"""These tests run on the mock driver, whether or not the machine has a GPU."""

import ctypes
import os
from pathlib import Path

import pytest

import tilejit

MOCK_DRIVER = Path(__file__).parents[3] / "build/tests/mocks/libcuda.so.1"


@pytest.fixture(scope="session", autouse=True)
def mock_driver(tmp_path_factory):
    os.environ["MOCK_DRIVER_VERSION"] = "13000"
    os.environ["TILEJIT_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    ctypes.CDLL(str(MOCK_DRIVER))
    return MOCK_DRIVER


@pytest.fixture
def recorded(tmp_path):
    """Returns the problems that the default runtime has been called with."""
    manifest = tmp_path / "recorded.json"
    tilejit.set_default_runtime(tilejit.Runtime(record=manifest))
    return lambda: tilejit.Manifest(manifest).problems
