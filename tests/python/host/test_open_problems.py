"""Serving from a cache that was warmed with no sizes."""

import json
import re
import shutil

import pytest
from dlpack import Tensor

import tilejit

OPEN = {"op": "gemm", "dtype": "e4m3", "scaling": "row"}
SIZED = OPEN | {"m": 8, "n": 4096, "k": 4096}


@pytest.fixture(scope="module")
def warmed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("open")
    assert not tilejit.Runtime(cache_dir=folder).warm(OPEN).failures
    return folder


@pytest.fixture
def cache(warmed, tmp_path):
    return shutil.copytree(warmed, tmp_path / "cache")


def kernel_of_call(runtime, capfd, m=8, n=4096, k=4096):
    """Its scales could also be those of `tensor` scaling."""
    tensors = Tensor("e4m3", m, k), Tensor("e4m3", n, k), Tensor("bf16", m, n)
    tilejit.gemm(*tensors, a_scales=Tensor("f32"), b_scales=Tensor("f32"), runtime=runtime)
    (name,) = re.findall(r"launched (\w+)", capfd.readouterr().out)
    return name


def test_with_compiling_off_any_size_runs_and_the_log_says_so_once(cache, capfd, caplog):
    runtime = tilejit.Runtime(cache_dir=cache, on_miss="fail")
    assert runtime.preload(OPEN).missing == []
    loaded = runtime.counters()
    sizes = [(m, n, 512) for m in (1, 20, 100, 5000) for n in (256, 4096, 100000)]
    assert len({kernel_of_call(runtime, capfd, *each) for each in sizes}) > 3
    runtime.plan(SIZED | {"m": "1..8192"}).prepare()
    assert runtime.preload(SIZED).missing == []
    assert runtime.counters() == loaded
    assert caplog.text.count("warmed for every size") == 1


def test_the_best_tile_is_used_if_it_is_cached_or_may_be_compiled(cache, capfd):
    core = kernel_of_call(tilejit.Runtime(cache_dir=cache, on_miss="fail"), capfd)
    compiling = tilejit.Runtime(cache_dir=cache)
    compiling.plan(SIZED).prepare()
    best = kernel_of_call(compiling, capfd)
    assert best != core
    assert kernel_of_call(tilejit.Runtime(cache_dir=cache, on_miss="fail"), capfd) == best


def test_another_kind_of_problem_is_still_missing(cache):
    runtime = tilejit.Runtime(cache_dir=cache, on_miss="fail")
    with pytest.raises(tilejit.Error, match="not in the cache"):
        runtime.plan(SIZED | {"epilogue": "relu(acc)"}).prepare()
    assert len(runtime.preload(OPEN | {"dtype": "bf16", "scaling": "tensor"}).missing) == 1


def test_it_has_no_plan_and_nothing_to_tune(cache, caplog):
    runtime = tilejit.Runtime(cache_dir=cache)
    with pytest.raises(tilejit.Error, match="can only be warmed"):
        runtime.plan(OPEN)
    assert runtime.tune(OPEN).timed == 0
    assert "no sizes to tune" in caplog.text


def test_a_models_notes_outlast_a_recording(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "novel", "dtype": "float32"}))
    manifest = tilejit.Manifest.from_model(tmp_path, dtype="torch.float16")
    assert {"op": "gemm", "dtype": "f16"} in manifest.problems
    assert "every size" in manifest.notes[0]
    record = tmp_path / "record.json"
    record.write_text(manifest.json())
    tilejit.Runtime(record=record, on_miss="fail").preload(SIZED)
    recorded = tilejit.Manifest(record)
    assert (recorded.notes, recorded.problems[:-1]) == (manifest.notes, manifest.problems)
    assert json.loads(recorded.json())["extras"] == json.loads(manifest.json())["extras"]
