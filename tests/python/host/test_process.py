"""Threads, interrupts, forks and the end of the process, each in a process of its own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

PRELUDE = """
import itertools, logging, os, sys, threading, tilejit
from dlpack import Tensor
runtime, started = tilejit.Runtime(), threading.Event()
TINY = {"op": "custom", "name": "tiny", "body": ";"}
GEMM = {"op": "gemm", "m": "1..8192", "n": 4096, "k": 4096, "dtype": "bf16"}
"""


@pytest.fixture
def run(tmp_path, mock_driver):
    """Returns a program's output. It has an empty cache, and must exit cleanly."""

    def output_of(program, **variables):
        variables |= {
            "LD_LIBRARY_PATH": str(mock_driver.parent),
            "TILEJIT_CACHE_DIR": str(tmp_path / "cache"),
            "PYTHONPATH": f"{os.environ.get('PYTHONPATH', '')}:{Path(__file__).parent}",
        }
        done = subprocess.run(
            [sys.executable, "-c", PRELUDE + program],
            env=os.environ | {"MOCK_QUIET": "1"} | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.replace("NVRTC opened\n", "")

    return output_of


@pytest.fixture
def mock_nvrtc(mock_driver):
    library = mock_driver.with_name("libmock_nvrtc.so")
    return {"TILEJIT_NVRTC": str(library), "MOCK_NVRTC_VERSION": "13000"}


@pytest.fixture
def gated_nvrtc(mock_nvrtc, tmp_path):
    """A compile starts by opening a pipe, and ends when that is closed."""
    os.mkfifo(tmp_path / "gate")
    return mock_nvrtc | {"MOCK_NVRTC_GATE": str(tmp_path / "gate")}


@pytest.mark.parametrize(
    "work",
    [
        "runtime.emit(TINY); started.set()",
        "runtime.warm(GEMM, lambda *_: started.set())",
        "runtime.warm(GEMM, lambda *_: [started.set() for _ in itertools.count()])",
        "logging.getLogger('tilejit').setLevel('INFO'); logging.getLogger('tilejit').addFilter("
        "lambda _: started.set()); runtime.plan(GEMM).prepare()",
        "tilejit.copy(Tensor('f32', 4), Tensor('f32', 4)); started.set()",
    ],
)
def test_a_daemon_thread_may_be_working_at_exit(work, run):
    program = f"""
def serve():
    while True:
        {work}
threading.Thread(target=serve, daemon=True).start()
print(started.wait())
"""
    assert run(program) == "True\n"


# The compile is held up until after Python has freed its modules. The C library's exit functions,
# among which are NVRTC's destructors, must then find it over: its end of the pipe is closed.
def test_exit_waits_for_a_compile_in_progress(run, gated_nvrtc):
    program = """
import ctypes
threading.Thread(target=runtime.warm, args=[TINY], daemon=True).start()
gate = os.open(os.environ["MOCK_NVRTC_GATE"], os.O_WRONLY)
os.set_inheritable(gate, True)
class Opener:
    def __del__(self, system=os.system, gate=gate):
        system(f"(sleep 0.5; printf x >&{gate}) &")
opener = Opener()
libc = ctypes.CDLL(None)
libc.strdup.restype = ctypes.c_void_p
report = ctypes.c_void_p(libc.strdup(b"ls -l /proc/%d/fd | grep -c /gate$" % os.getpid()))
libc.__cxa_atexit(libc.system, report, None)
"""
    assert run(program, **gated_nvrtc) == "1\n"


def test_a_forked_child_does_not_wait_for_its_parents_compile(run, gated_nvrtc):
    program = """
import warnings
warnings.simplefilter("ignore")
thread = threading.Thread(target=runtime.warm, args=[TINY])
thread.start()
with open(os.environ["MOCK_NVRTC_GATE"], "w"):
    if os.fork() == 0:
        sys.exit(7)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run(program, **gated_nvrtc) == "7\n"


def test_an_exit_handler_may_compile(run):
    program = "import atexit; atexit.register(lambda: print(runtime.warm(TINY).compiled))"
    assert run(program) == "1\n"


@pytest.mark.parametrize("work", ["plan(GEMM).prepare()", "preload(GEMM)", "warm(GEMM)"])
def test_an_interrupt_ends_the_work_after_the_compile_in_progress(work, run, mock_nvrtc):
    program = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
try:
    runtime.{work}
except KeyboardInterrupt:
    print(runtime.counters().compiles)
del os.environ["MOCK_NVRTC_SIGNAL"]
runtime.{work}
print(runtime.counters().compiles > 2)
"""
    assert run(program, **mock_nvrtc, MOCK_NVRTC_SIGNAL=str(signal.SIGINT.value)) == "1\nTrue\n"


# The compile cannot end until another thread has run.
def test_other_threads_run_during_a_compile(run, gated_nvrtc):
    program = """
gate = os.environ["MOCK_NVRTC_GATE"]
threading.Thread(target=lambda: (open(gate, "w").close(), print("ran"))).start()
runtime.plan(TINY).run({"grid_x": 1})
"""
    output = run(program, **gated_nvrtc, MOCK_QUIET="")
    assert "ran" in output
    assert "launched" in output
