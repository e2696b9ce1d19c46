"""The runtime, its plans, and the one way from a call to a launch."""

from __future__ import annotations

import dataclasses
import hashlib
import itertools
import json
import logging
import math
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

from tilejit import _native
from tilejit._nvrtc import open_packaged_nvrtc
from tilejit._operands import OUTPUTS, Operand, View, only_read, writes_of
from tilejit._problems import Manifest, Path, Problem, checked
from tilejit._watching import is_watched

if TYPE_CHECKING:
    from typing_extensions import Unpack

_LOG = logging.getLogger("tilejit")
_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING)

Problems: TypeAlias = Manifest | Iterable[Mapping[str, Any]] | Problem


class Options(TypedDict, total=False):
    """The keywords that every call takes. None of them changes a result's bits."""

    stream: int
    """A `cudaStream_t`. Default: PyTorch's or CuPy's current stream on the tensors' device."""
    sm_budget: int
    """The most SMs that the call may occupy. Default: no limit."""
    overlap: bool
    """Lets the kernel set itself up while the one before it is finishing. Default: on."""
    constant_weights: bool
    """A promise that no kernel still running in the stream writes the weights. Default: off."""


@dataclasses.dataclass(frozen=True)
class Counters:
    """What a runtime has done since it was made."""

    compiles: int
    hits: int
    """Kernels read from the cache."""
    loads: int
    """Kernels handed to the driver."""
    compile_seconds: float


@dataclasses.dataclass(frozen=True)
class WarmReport:
    """What `Runtime.warm` did."""

    kernels: int
    compiled: int
    cached: int
    seconds: float
    failures: list[str]
    """One message for each problem that was not warmed."""


@dataclasses.dataclass(frozen=True)
class PreloadReport:
    """What `Runtime.preload` found."""

    missing: list[dict[str, Any]]
    """Problems with a kernel that was not cached. It is compiled now, unless compiling is off."""
    failures: list[str]


@dataclasses.dataclass(frozen=True)
class TuneReport:
    """What `Runtime.tune` did. The counts are of buckets of sizes."""

    timed: int
    improved: int
    known: int
    """They had a record already."""
    remaining: int
    seconds: float
    failures: list[str]


Choices: TypeAlias = tuple[int, bool, bool]
"""`sm_budget`, `overlap` and `constant_weights`."""

_by_name: weakref.WeakValueDictionary[str, Launcher] = weakref.WeakValueDictionary()
_runtime_serials = itertools.count()


class Launcher:
    """A runtime or a plan. A traced graph holds only plain values, so it knows one by its name."""

    def __init__(self, name: str) -> None:
        self._name = name
        _by_name[name] = self

    def _writes(self, words: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The operands that a call is known to write, and all that it may write."""
        outputs = OUTPUTS[words[0]]
        return outputs, outputs

    def _writes_of_call(
        self, words: Sequence[str], operands: Mapping[str, object]
    ) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The same, less those that these operands leave as they are."""
        known, possible = self._writes(words)
        if kept := only_read(words[0], operands):
            known = possible = tuple([name for name in known if name not in kept])
        return known, possible

    def _launch(
        self, words: Sequence[str], call: _native.Call, choices: tuple[int, bool, bool]
    ) -> None:
        raise NotImplementedError


def _unique_name(serials: Iterator[int], description: str) -> str:
    """No other launcher in this process has it, and one in another process only if it is alike.

    It is the same in each run of a program, so that PyTorch's caches of compiled graphs hit.
    """
    return f"{next(serials)}-{hashlib.sha256(ascii(description).encode()).hexdigest()[:16]}"


def launcher_named(name: str, words: Sequence[str]) -> Launcher:
    """The launcher of a call in a graph, which may have outlived it or come from another process.

    The default runtime then stands in for a runtime, and a plan is made anew from its problem.
    """
    launcher = _by_name.get(name)
    if launcher is not None:
        return launcher
    runtime_name, is_plan, _ = name.partition("/")
    known = _by_name.get(runtime_name)
    runtime = known if isinstance(known, Runtime) else default_runtime()
    if not is_plan:
        return runtime
    if name not in runtime._plans_of_graphs:
        runtime._plans_of_graphs[name] = runtime.plan(words[1])
    return runtime._plans_of_graphs[name]


def launch(
    launcher: Launcher,
    words: Sequence[str],
    operands: dict[str, Any],
    *,
    stream: int | None = None,
    sm_budget: int = 0,
    overlap: bool = True,
    constant_weights: bool = False,
) -> None:
    """`words` are the op's name, and then what the tensors do not tell of its problem."""
    choices = (sm_budget, overlap, constant_weights)
    torch = sys.modules.get("torch")
    if torch is not None and is_watched(torch, operands.values()):
        from tilejit.torch._launch import launch_watched

        launch_watched(launcher, words, operands, stream, choices)
    else:
        launch_directly(launcher, words, operands, stream, choices)


def launch_directly(
    launcher: Launcher,
    words: Sequence[str],
    operands: dict[str, Any],
    stream: int | None,
    choices: Choices,
) -> None:
    """Makes a call, and then tells autograd which of PyTorch's tensors it has changed."""
    outputs, written = launcher._writes_of_call(words, operands)
    launcher._launch(words, _native.Call(operands, outputs, stream), choices)
    torch = sys.modules.get("torch")
    if torch is not None:
        for name in written:
            if (value := operands.get(name)) is not None:
                tensor = value.tensor if isinstance(value, View) else value
                if isinstance(tensor, torch.Tensor):
                    torch.autograd.graph.increment_version(tensor)


class Plan(Launcher):
    """One problem's kernels, from `Runtime.plan`. It may be shared between threads."""

    def __init__(self, native: _native.Plan, problem: str, name: str) -> None:
        super().__init__(name)
        self._native = native
        stated = json.loads(problem)
        self._words = (stated["op"], problem)
        self._written = writes_of(stated)

    def prepare(self, sizes: tuple[int, int] | None = None, *, device: int | None = None) -> None:
        """Loads every kernel for the first to the last of these sizes, or for the problem's own.

        Calls of those sizes then never compile or load. `device` is the current one by default.
        """
        self._native.prepare(sizes, device)

    def workspace_bytes(self, operands: Mapping[str, Operand | None]) -> int:
        """The size of the operand "workspace" for a call with these others."""
        return self._native.workspace_bytes(_native.Call(dict(operands), (), None))

    def run(self, operands: Mapping[str, Operand | None], **options: Unpack[Options]) -> None:
        """Queues the work. Operands go by the names that the op gives them."""
        launch(self, self._words, dict(operands), **options)

    def _writes(self, words: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return self._written

    def _launch(
        self, words: Sequence[str], call: _native.Call, choices: tuple[int, bool, bool]
    ) -> None:
        call.run(self._native, *choices)


TOLD_BY_TENSORS: dict[str, Callable[[_native.Call], list[str]]] = {}
"""For each op, what a one-shot call's tensors tell of its problem, as words. `_ops` fills it in."""


def _manifest_of(problems: Problems) -> _native.Manifest:
    return (problems if isinstance(problems, Manifest) else Manifest(problems))._native


def _log(level: int, message: str) -> None:
    _LOG.log(_LEVELS[level], message)


class Runtime(Launcher):
    """A cache and the kernels loaded from it. It may be shared between threads.

    The options, and the variables that give their defaults, are those of C++'s `RuntimeOptions`.
    It logs to the logger "tilejit", and touches CUDA only once a call needs a GPU.
    """

    def __init__(
        self,
        *,
        cache_dir: Path | None = None,
        target: str | None = None,
        cache_layers: Sequence[Path] = (),
        max_cache_bytes: int | None = None,
        on_miss: Literal["compile", "fail"] | None = None,
        record: Path | None = None,
    ) -> None:
        options = (cache_dir, target, cache_layers, max_cache_bytes, on_miss, record)
        super().__init__(_unique_name(_runtime_serials, repr(options)))
        open_packaged_nvrtc()
        self._native = _native.Runtime(
            cache_dir or "",
            target or "",
            cache_layers,
            max_cache_bytes,
            on_miss,
            record or "",
            _log,
        )
        self._plans: dict[tuple[str, ...], _native.Plan] = {}
        self._plan_serials = itertools.count()
        self._plans_of_graphs: dict[str, Plan] = {}

    def plan(self, problem: Problem) -> Plan:
        """The plan of any problem, such as a user's own kernel."""
        stated = checked(problem)
        text = stated.anchored_json()
        name = f"{self._name}/{_unique_name(self._plan_serials, text)}"
        return Plan(self._native.plan(stated), text, name)

    def warm(
        self, problems: Problems, progress: Callable[[int, int], object] | None = None
    ) -> WarmReport:
        """Puts every kernel that the problems can need into the cache, in parallel, with no GPU.

        A bad problem is reported, and the rest go on. `progress` is told how many kernels are done,
        of how many.
        """
        return WarmReport(*self._native.warm(_manifest_of(problems), progress))

    def tune(
        self,
        problems: Problems,
        progress: Callable[[int, int], object] | None = None,
        *,
        seconds: float = math.inf,
        candidates: int = 8,
        constant_weights: bool = False,
        device: int | None = None,
    ) -> TuneReport:
        """Times the best candidates for each problem on a GPU, and keeps records with the cache.

        It starts nothing more after `seconds`, and another call goes on from there. A runtime reads
        a problem's records when it first uses that problem.
        """
        manifest = _manifest_of(problems)
        return TuneReport(
            *self._native.tune(manifest, seconds, candidates, constant_weights, progress, device)
        )

    def preload(self, problems: Problems, *, device: int | None = None) -> PreloadReport:
        """Loads those kernels onto a device, by default the current one."""
        missing, failures = self._native.preload(_manifest_of(problems), device)
        return PreloadReport([json.loads(problem) for problem in missing], failures)

    def why_unsupported(self, problem: Problem) -> str | None:
        """Why the problem is bad or the target cannot do it, or None. It compiles nothing."""
        try:
            stated = checked(problem)
        except _native.Error as error:
            return str(error)
        return self._native.why_unsupported(stated)

    def emit(self, problem: Problem) -> str:
        """The complete CUDA source of the kernel chosen for a problem of one size."""
        return self._native.emit(checked(problem))

    def explain(self, problem: Problem) -> dict[str, Any]:
        """Describes that kernel and why it was chosen. The keys may change."""
        return dict(json.loads(self._native.explain(checked(problem))))

    def info(self) -> dict[str, Any]:
        """Describes the driver, GPUs, NVRTC and cache found. The keys may change."""
        return dict(json.loads(self._native.info()))

    def counters(self) -> Counters:
        """What this runtime has compiled, read and loaded."""
        return Counters(*self._native.counters())

    def _launch(
        self, words: Sequence[str], call: _native.Call, choices: tuple[int, bool, bool]
    ) -> None:
        if words[0] == "gemm":
            call.gemm(self._native, words[1], words[2:], *choices)
            return
        key = (*words, *TOLD_BY_TENSORS[words[0]](call))
        if key not in self._plans:
            self._plans[key] = self._native.plan(_native.Problem.from_words(key))
        call.run(self._plans[key], *choices)


class _Default(Launcher):
    """Stands for whichever runtime is the default when a call is made, in a traced graph too."""

    runtime: Runtime | None = None

    def _launch(
        self, words: Sequence[str], call: _native.Call, choices: tuple[int, bool, bool]
    ) -> None:
        (self.runtime or default_runtime())._launch(words, call, choices)


DEFAULT = _Default("default")


def default_runtime() -> Runtime:
    """The runtime of calls that name none. Unless one was set, it has the default options."""
    if DEFAULT.runtime is None:
        DEFAULT.runtime = Runtime()
    return DEFAULT.runtime


def set_default_runtime(runtime: Runtime) -> None:
    """Makes this the runtime of calls that name none."""
    DEFAULT.runtime = runtime
