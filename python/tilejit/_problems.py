"""Problems and manifests, as Python states them."""

from __future__ import annotations

import json
import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

from tilejit import _native

Path: TypeAlias = str | os.PathLike[str]

Problem: TypeAlias = Mapping[str, Any] | Path
"""A problem's JSON object as a mapping, its text, or the path of a file that holds it."""


def _plain(value: Any) -> object:
    """What stands in JSON for a value that the encoder does not know."""
    if isinstance(value, range) and value.step == 1 and value:
        return f"{value.start}..{value.stop - 1}"
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__index__"):
        return operator.index(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return str(value)  # Such as a dtype or a layout.


def to_json(value: object) -> str:
    """The text of a problem or a spec."""
    return json.dumps(value, default=_plain)


def _read(source: Path) -> _native.Manifest:
    if isinstance(source, str) and source.lstrip("\ufeff \t\r\n").startswith("{"):
        return _native.Manifest.from_json(source)
    return _native.Manifest.from_file(source)


def checked(problem: Problem) -> _native.Problem:
    """Reads one problem, and refuses a bad one."""
    if isinstance(problem, Mapping):
        return _native.Problem.from_json(to_json(problem))
    stated = _read(problem)
    if stated.refused:
        raise _native.Error(stated.refused[0])
    if len(stated.problems) != 1:
        raise _native.Error(f"the manifest has {len(stated.problems)} problems, but one is wanted")
    return stated.problems[0]


class Manifest:
    """Problems to warm or preload: a list of them, a manifest's text, or the path of its file.

    Manifest([{"op": "gemm", "m": "1..8192", "n": 4096, "k": 4096, "dtype": "bf16"}])
    """

    def __init__(self, source: Iterable[Mapping[str, Any]] | Mapping[str, Any] | Path) -> None:
        if isinstance(source, Mapping):
            source = to_json(source)
        elif not isinstance(source, str | os.PathLike):
            # With a line for each, the line in a refusal is the problem's number.
            lines = ",\n".join(to_json(problem) for problem in source)
            source = f'{{"version":1,"problems":[{lines}]}}'
        self._native = _read(source)

    @classmethod
    def from_model(
        cls,
        path: Path,
        *,
        tp: int = 1,
        max_tokens: int = 8192,
        layout: Literal["engine", "transformers"] = "engine",
        weight_only: bool = False,
        dtype: object = None,
    ) -> Manifest:
        """The layers of a Hugging Face model, from its `config.json` or the folder that holds it.

        The `transformers` layout is what `tilejit.torch.accelerate` calls. With `weight_only`,
        FP8 weights are those that `pack` gives, and are multiplied by 16-bit inputs. `dtype`,
        such as "bf16" or `torch.float16`, replaces the config's. For an architecture that is not
        known, the problems cover every size, and `notes` says so.
        """
        name = None if dtype is None else str(dtype)
        model = _native.Manifest.from_model(path, tp, max_tokens, layout, weight_only, name)
        return cls(model.json())

    @property
    def problems(self) -> list[dict[str, Any]]:
        """Each in one fixed spelling, with defaults left out."""
        return [json.loads(problem.json()) for problem in self._native.problems]

    @property
    def refused(self) -> list[str]:
        """What was stated but is not among the problems, each with its place and the reason."""
        return self._native.refused

    @property
    def notes(self) -> list[str]:
        """For people to read, such as that a model's sizes are not known."""
        return self._native.notes

    def json(self) -> str:
        """The text of a manifest file."""
        return self._native.json()
