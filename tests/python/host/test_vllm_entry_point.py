"""vLLM calls the entry point in each of its processes, whether or not tilejit is wanted."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import sys
from importlib.metadata import entry_points

(entry_point,) = entry_points(group="vllm.general_plugins", name="tilejit")
before = set(sys.modules)
entry_point.load()()
print(*set(sys.modules) - before)
"""


def run(value):
    variables = {name: it for name, it in os.environ.items() if name != "TILEJIT_VLLM"}
    variables |= {} if value is None else {"TILEJIT_VLLM": value}
    command = [sys.executable, "-c", PROGRAM]
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("value", [None, "", "0"])
def test_without_the_variable_nothing_else_is_imported(value):
    done = run(value)
    assert (done.returncode, done.stdout, done.stderr) == (0, "tilejit_vllm\n", "")


def test_a_bad_value_is_refused():
    done = run("yes")
    assert done.returncode != 0
    assert "TILEJIT_VLLM is 'yes', but must be 0 or 1" in done.stderr
