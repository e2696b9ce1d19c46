"""The runtime, its plans, and the one way from a call to a launch."""

from __future__ import annotations

import dataclasses
import itertools
import json
import logging
import math
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeAlias, TypedDict

from tilejit import _native
from tilejit._nvrtc import open_packaged_nvrtc
from tilejit._problems import Manifest, Path, Problem, checked

if TYPE_CHECKING:
    from typing_extensions import Unpack

_LOG = logging.getLogger("tilejit")
_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING)


class _HasDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...


class View(NamedTuple):
    """A tensor's bits as another dtype of the same size, for a framework that lacks that dtype.

    View(cupy_bytes, "e4m3")
    """

    tensor: _HasDLPack
    dtype: str


Tensor: TypeAlias = _HasDLPack | View
Operand: TypeAlias = Tensor | complex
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


_handles = itertools.count()
_by_handle: weakref.WeakValueDictionary[str, Launcher] = weakref.WeakValueDictionary()


class Launcher:
    """A runtime or a plan. A traced graph holds only plain values, so it knows one by a handle."""

    def __init__(self) -> None:
        self._handle = str(next(_handles))
        _by_handle[self._handle] = self

    def _launch(
        self, words: Sequence[str], call: _native.Call, choices: tuple[int, bool, bool]
    ) -> None:
        raise NotImplementedError


class Tracer(Protocol):
    """What `tilejit.torch` puts in the way of calls."""

    def is_tracing(self) -> bool: ...

    def record(
        self,
        handle: str,
        words: Sequence[str],
        operands: dict[str, Any],
        choices: tuple[int, bool, bool],
    ) -> None: ...


tracer: Tracer | None = None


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
    if tracer is None or not tracer.is_tracing():
        launcher._launch(words, _native.Call(operands, stream), choices)
    elif stream is None:
        tracer.record(launcher._handle, words, operands, choices)
    else:
        raise _native.Error("stream is given, but a compiled graph runs in PyTorch's current one")


def launch_traced(
    handle: str, words: Sequence[str], operands: dict[str, Any], choices: tuple[int, bool, bool]
) -> None:
    """Makes a call that the tracer has recorded."""
    _by_handle[handle]._launch(words, _native.Call(operands, None), choices)


class Plan(Launcher):
    """One problem's kernels, from `Runtime.plan`. It may be shared between threads."""

    def __init__(self, native: _native.Plan, op: str) -> None:
        super().__init__()
        self._native = native
        self._op = op

    def prepare(self, sizes: tuple[int, int] | None = None, *, device: int | None = None) -> None:
        """Loads every kernel for the first to the last of these sizes, or for the problem's own.

        Calls of those sizes then never compile or load. `device` is the current one by default.
        """
        self._native.prepare(sizes, device)

    def workspace_bytes(self, operands: Mapping[str, Operand | None]) -> int:
        """The size of the operand "workspace" for a call with these others."""
        return self._native.workspace_bytes(_native.Call(dict(operands), None))

    def run(self, operands: Mapping[str, Operand | None], **options: Unpack[Options]) -> None:
        """Queues the work. Operands go by the names that the op gives them."""
        launch(self, (self._op,), dict(operands), **options)

    def _launch(
        self, words: Sequence[str], call: _native.Call, choices: tuple[int, bool, bool]
    ) -> None:
        call.run(self._native, *choices)


TOLD_BY_TENSORS: dict[str, Callable[[_native.Call], list[str]]] = {}
"""For each op, what a one-shot call's tensors tell of its problem, as words. `_ops` fills it in."""


def _manifest_of(problems: Problems) -> _native.Manifest:
    return (problems if isinstance(problems, Manifest) else Manifest(problems))._native


def _no_progress(done: int, total: int) -> None:
    """Being called at all lets Python notice an interrupt."""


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
        super().__init__()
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

    def plan(self, problem: Problem) -> Plan:
        """The plan of any problem, such as a user's own kernel."""
        stated = checked(problem)
        return Plan(self._native.plan(stated), json.loads(stated.json())["op"])

    def warm(
        self, problems: Problems, progress: Callable[[int, int], object] | None = None
    ) -> WarmReport:
        """Puts every kernel that the problems can need into the cache, in parallel, with no GPU.

        A bad problem is reported, and the rest go on. `progress` is told how many kernels are done,
        of how many.
        """
        return WarmReport(*self._native.warm(_manifest_of(problems), progress or _no_progress))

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
        manifest, tell = _manifest_of(problems), progress or _no_progress
        return TuneReport(
            *self._native.tune(manifest, seconds, candidates, constant_weights, tell, device)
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


DEFAULT = _Default()


def default_runtime() -> Runtime:
    """The runtime of calls that name none. Unless one was set, it has the default options."""
    if DEFAULT.runtime is None:
        DEFAULT.runtime = Runtime()
    return DEFAULT.runtime


def set_default_runtime(runtime: Runtime) -> None:
    """Makes this the runtime of calls that name none."""
    DEFAULT.runtime = runtime
