"""Puts the plug-in's code in a layer's quantisation method."""

import dataclasses
import functools
from typing import Any

from tilejit._runtime import default_runtime
from tilejit.vllm._report import LeftToVllm


@dataclasses.dataclass(frozen=True)
class Settings:
    """What a model's problems depend on, besides its layers."""

    max_tokens: int
    scale_fmt: str


def check_supported(problems: tuple[str, ...]) -> None:
    """Raises `LeftToVllm` with the runtime's reason if it cannot do one of them."""
    for problem in problems:
        if reason := default_runtime().why_unsupported(problem):
            raise LeftToVllm(reason)


@functools.cache
def _subclass(overrides: type, stock: type) -> type:
    return type(stock.__name__, (overrides, stock), {})


def overridden(stock: object, overrides: type, work: object) -> Any:
    """A copy that has the members of `overrides`, and `work` as its attribute `tilejit`.

    It keeps its class's name and its attributes, by which vLLM's loaders choose how to reload.
    """
    kind: type = type(stock)
    copy: Any = object.__new__(_subclass(overrides, kind))
    vars(copy).update(vars(stock), tilejit=work)
    return copy


def override_method(layer: Any, overrides: type, work: object) -> None:
    """Does that to the layer's quantisation method."""
    layer.quant_method = overridden(layer.quant_method, overrides, work)
