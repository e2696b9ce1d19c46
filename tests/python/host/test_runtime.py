"""Warm-up, the process and the package."""

import inspect
import json
import logging
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import tilejit

QUANTIZE = {"op": "quantize", "dtype": "bf16"}
EXAMPLES = Path(__file__).parents[3] / "examples"
PACKAGE = Path(tilejit.__file__).parent


def output_of(*command, **variables):
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_warm_up_reports_logs_and_goes_past_a_bad_problem(tmp_path, caplog):
    steps = []
    runtime = tilejit.Runtime(cache_dir=tmp_path)
    with caplog.at_level(logging.INFO, "tilejit"):
        report = runtime.warm([QUANTIZE, {"op": "gem"}], lambda *step: steps.append(step))
    assert (report.kernels, report.compiled, steps) == (1, 1, [(1, 1)])
    assert [failure[:35] for failure in report.failures] == ['line 2, problem 2: unknown op "gem"']
    assert "compiled tilejit_quantize" in caplog.text
    assert tilejit.Runtime(cache_dir=tmp_path).warm(QUANTIZE).cached == 1


def test_an_exception_in_the_progress_function_ends_a_warm_up(tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    runtime = tilejit.Runtime(cache_dir=tmp_path)
    problems = [
        {"op": "custom", "name": f"kernel{i}", "body": "__syncthreads();"} for i in range(200)
    ]
    with pytest.raises(KeyboardInterrupt):
        runtime.warm(problems, interrupt)
    assert runtime.counters().compiles <= 16


def test_an_interrupt_inside_the_log_is_not_lost(tmp_path, monkeypatch, caplog):
    def interrupt(_):
        raise KeyboardInterrupt

    caplog.set_level(logging.INFO, "tilejit")
    monkeypatch.setattr(logging.getLogger("tilejit"), "filters", [interrupt])
    with pytest.raises(KeyboardInterrupt):
        tilejit.Runtime(cache_dir=tmp_path).explain(QUANTIZE)


def test_threads_share_a_runtime(tmp_path):
    runtime = tilejit.Runtime(cache_dir=tmp_path)
    threads = [threading.Thread(target=runtime.preload, args=(QUANTIZE,)) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (runtime.counters().compiles, runtime.counters().loads) == (1, 1)


def test_importing_and_warming_leave_cuda_and_frameworks_alone(tmp_path, mock_driver):
    program = f"""
import ctypes, sys, tilejit
assert "libcuda" not in open("/proc/self/maps").read()
assert not sys.modules.keys() & {{"torch", "cupy", "numpy"}}
print(tilejit.Runtime().explain({QUANTIZE})["target"]["sms"])
print(ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(ctypes.c_int())))
"""
    variables = {"LD_LIBRARY_PATH": str(mock_driver.parent), "TILEJIT_CACHE_DIR": str(tmp_path)}
    # The mock's number of SMs, and CUDA_ERROR_NOT_INITIALIZED.
    assert output_of(sys.executable, "-c", program, MOCK_QUIET="1", **variables) == "114\n3\n"


def test_the_module_and_the_command_find_nvrtc_in_nvidias_package(tmp_path):
    installed = Path(tilejit.Runtime().info()["nvrtc"]["path"]).resolve()
    major = installed.name.split(".")[2]
    folder = tmp_path / "nvidia" / {"13": "cu13", "12": "cuda_nvrtc"}[major] / "lib"
    folder.mkdir(parents=True)
    for library in installed.parent.glob("libnvrtc*.so.*"):
        (folder / library.name).symlink_to(library)
    path = f"{tmp_path}:{PACKAGE.parent}"
    program = "import tilejit; print(tilejit.Runtime().info()['nvrtc']['path'])"
    assert output_of(sys.executable, "-c", program, PYTHONPATH=path).startswith(str(folder))
    info = output_of(PACKAGE.parent / "bin/tilejit", "info", "--json", PYTHONPATH=path)
    assert json.loads(info)["nvrtc"]["path"].startswith(str(folder))


def test_the_command_and_the_module_read_a_model_alike():
    model = EXAMPLES / "llama-3.1-8b.json"
    manifest = tilejit.Manifest.from_model(model, max_tokens=64, layout="transformers")
    words = ("manifest", "--model", model, "--max-tokens", "64", "--layout", "transformers")
    assert output_of(sys.executable, "-m", "tilejit", *words) == manifest.json()
    assert [(p["n"], p["k"], p.get("epilogue")) for p in manifest.problems] == [
        (4096, 4096, None),
        (1024, 4096, None),
        (14336, 4096, None),
        (14336, 4096, "silu(gate) * up"),
        (4096, 14336, None),
        (128256, 4096, None),
    ]


def test_a_problem_may_be_a_mapping_text_or_a_file():
    runtime = tilejit.Runtime()
    assert runtime.emit(QUANTIZE) == runtime.emit(json.dumps(QUANTIZE))
    assert "small_gemm" in runtime.emit(EXAMPLES / "kernels/small_gemm.json")


def test_why_a_problem_is_unsupported():
    fp8 = {"op": "gemm", "m": 1, "n": 128, "k": 128, "dtype": "torch.float8_e4m3fn"}
    assert tilejit.Runtime(target="h100").why_unsupported(fp8) is None
    assert "sm_80" in tilejit.Runtime(target="a100").why_unsupported(fp8)
    assert "n is -1" in tilejit.Runtime().why_unsupported(fp8 | {"n": -1})


def test_an_error_keeps_its_code_between_processes():
    with pytest.raises(tilejit.Error, match="undefined") as raised:
        tilejit.Runtime().explain({"op": "custom", "name": "broken", "body": "x = 1;"})
    assert pickle.loads(pickle.dumps(raised.value)).code == "compile_failed"


def test_every_public_name_is_documented_and_typed():
    assert (PACKAGE / "py.typed").exists()
    assert (PACKAGE / "_native.pyi").exists()
    for module in (tilejit, tilejit.layout):
        for name in set(module.__all__) - {"__version__"}:
            value = getattr(module, name)
            members = vars(value).items() if inspect.isclass(value) else ()
            methods = [m for n, m in members if n[0] != "_" and inspect.isfunction(m)]
            assert all(part.__doc__ for part in (value, *methods)), name
