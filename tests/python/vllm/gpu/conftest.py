"""End-to-end tests, which need a Hopper GPU, vLLM, and the libraries that write the checkpoints.

Starting an engine takes far longer than any test of it. So an `Engine` is a test's parameter, and
all those of the chosen tests are started side by side before the first runs. Do not use xdist.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "checkpoints"))
pytest.register_assert_rewrite("comparison")

from catalog import CORES  # noqa: E402
from engines import Engine  # noqa: E402
from gpu_only import need_gpu  # noqa: E402


def engines_of(test):
    parameters = test.callspec.params.values() if hasattr(test, "callspec") else ()
    return [each for each in parameters if isinstance(each, Engine)]


@pytest.fixture(scope="session", autouse=True)
def running_engines(request, tmp_path_factory):
    need_gpu()
    engines = [engine for test in request.session.items for engine in engines_of(test)]
    folder = tmp_path_factory.mktemp("engines")
    pool = ThreadPoolExecutor(min(CORES, 16))
    for engine in sorted(engines, key=lambda each: not each.is_slow):
        engine.start(pool, folder)
    yield
    pool.shutdown(cancel_futures=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and report.when == "call":
        for engine in engines_of(item):
            report.sections.append((f"The end of the log of {engine.name}", engine.log[-3000:]))
    return report
