"""What a test that needs a GPU does on a machine with none."""

import functools
import os

import pytest

import tilejit


@functools.cache
def why_no_gpu():
    return tilejit.Runtime().info()["driver"].get("error")


def need_gpu():
    if why_no_gpu():
        (pytest.fail if os.environ.get("TILEJIT_REQUIRE_GPU") else pytest.skip)(why_no_gpu())
