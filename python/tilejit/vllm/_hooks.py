"""Every place where the plug-in changes vLLM itself, rather than a model."""

import functools
import hashlib
import pkgutil
from collections.abc import Callable
from typing import Any

import vllm
from vllm import envs
from vllm.logger import init_logger

from tilejit._native import Error, version
from tilejit.vllm._report import CHOICES

TESTED_VERSION = "0.35.0"

_LOADER = "vllm.model_executor.model_loader"


def _gone(what: object) -> Error:
    return Error(
        f"tilejit's plug-in does not fit vLLM {vllm.__version__}: {what}. "
        f"Install vLLM {TESTED_VERSION}, or unset TILEJIT_VLLM"
    )


def _load(stock: Callable[..., None], model: Any, model_config: Any, device: Any) -> None:
    """vLLM's own methods have loaded the checkpoint, and not yet rearranged it."""
    from tilejit.vllm._model import take_over

    take_over(model, model_config)
    stock(model, model_config, device)


def _check_loader(stock: Callable[..., None], loader: Any, load_config: Any) -> None:
    from vllm.model_executor.model_loader.base_loader import BaseModelLoader

    if type(loader).load_model is not BaseModelLoader.load_model:
        raise Error(
            f"the load format {load_config.load_format} bypasses tilejit's plug-in; "
            "choose another, or unset TILEJIT_VLLM"
        )
    stock(loader, load_config)


def _why_no_direct_reload(stock: Callable[..., str | None], model: Any) -> str | None:
    """A direct reload writes to the checkpoint's tensors, and the plug-in has let those go."""
    from tilejit.vllm._model import has_converted_weights

    return "tilejit's quantised weights" if has_converted_weights(model) else stock(model)


def _stays_uncompiled(stock: Callable[..., bool], config: Any) -> bool:
    """For batch invariance, vLLM gives up compiling so that its GEMMs can pick tiles by M.

    Ours do that inside their operator. But a graph for each of several sizes could differ in bits.
    """
    from tilejit.vllm._model import is_hopper, why_nothing_is_taken

    if not stock(config):
        return False
    sizes = config.compilation_config.compile_sizes
    ends = config.compilation_config.compile_ranges_endpoints or ()
    has_ranges = any(end < config.scheduler_config.max_num_batched_tokens for end in ends)
    return bool(sizes or has_ranges or why_nothing_is_taken(config) or not is_hopper())


def _configure_passes(stock: Callable[..., None], manager: Any, config: Any) -> None:
    from tilejit.vllm._norm import FuseAdditions

    stock(manager, config)
    manager.add(FuseAdditions())


# Each function stands in for one of vLLM's, which is passed as its first argument.
_HOOKS: dict[str, Callable[..., Any]] = {
    f"{_LOADER}.base_loader:process_weights_after_loading": _load,
    f"{_LOADER}.base_loader:BaseModelLoader.__init__": _check_loader,
    f"{_LOADER}.reload.direct:_module_refusal": _why_no_direct_reload,
    "vllm.compilation.passes.pass_manager:PostGradPassManager.configure": _configure_passes,
    "vllm.config:VllmConfig._uses_breakable_cudagraph_for_batch_invariance": _stays_uncompiled,
}


def _wrap(path: str, hook: Callable[..., Any]) -> None:
    stock = pkgutil.resolve_name(path)
    owner, _, name = path.replace(":", ".").rpartition(".")

    @functools.wraps(stock)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        return hook(stock, *args, **keywords)

    setattr(pkgutil.resolve_name(owner), name, wrapper)


def _graph_key() -> str:
    """All that the plug-in puts in a graph. vLLM asks for it after loading, when it compiles."""
    return f"{version} {hashlib.sha256(repr(CHOICES).encode()).hexdigest()}"


@functools.cache
def install() -> None:
    """Hooks the plug-in into this process's vLLM."""
    if vllm.__version__.partition("+")[0] != TESTED_VERSION:
        init_logger("vllm.tilejit").warning(
            "tilejit's plug-in is tested with vLLM %s, but this is %s",
            TESTED_VERSION,
            vllm.__version__,
        )
    try:
        import tilejit.vllm._model  # noqa: F401

        for path, hook in _HOOKS.items():
            _wrap(path, hook)
        # The value of every variable here is part of the key of vLLM's cache of compiled graphs.
        envs.environment_variables["TILEJIT_VLLM"] = _graph_key
    except (ImportError, AttributeError) as error:
        raise _gone(error) from error
