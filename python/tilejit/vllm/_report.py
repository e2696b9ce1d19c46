"""What the plug-in has done in this process."""

import dataclasses

from tilejit._runtime import default_runtime
from tilejit.torch._summary import lines


class LeftToVllm(Exception):
    """A layer keeps vLLM's kernel. The message is the reason."""


@dataclasses.dataclass(frozen=True)
class Report:
    """The layers of the model that was loaded last. A draft model's names start with "draft."."""

    taken: dict[str, str]
    """The format of each module that tilejit computes, such as "bf16" or "int4_g128"."""
    left: dict[str, str]
    """Why each other linear layer, head, set of experts or attention keeps vLLM's kernel."""
    others: dict[str, str]
    """The op that each other module that was taken calls: "attention", "rope" or "norm"."""
    compiled: int
    """How many kernels this process's default runtime has compiled."""


@dataclasses.dataclass
class Choices:
    """By the modules' names."""

    taken: dict[str, str] = dataclasses.field(default_factory=dict)
    left: dict[str, str] = dataclasses.field(default_factory=dict)
    others: dict[str, str] = dataclasses.field(default_factory=dict)
    problems: dict[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)


CHOICES: dict[str, Choices] = {}
"""For each model, by what its names start with."""


def report() -> Report:
    """What happened in this process, which must be one that has loaded the model."""

    def gathered(field: str) -> dict[str, str]:
        parts = {start: getattr(choices, field) for start, choices in CHOICES.items()}
        return {start + name: it for start, part in parts.items() for name, it in part.items()}

    compiled = default_runtime().counters().compiles
    return Report(gathered("taken"), gathered("left"), gathered("others"), compiled)


def summary(choices: Choices, fused: int, compiled: int, seconds: float) -> str:
    """The message that is logged once a model has loaded."""
    headline = (
        f"tilejit: layers taken: {len(choices.taken)}, left to vLLM: {len(choices.left)}, "
        f"activations fused: {fused}, kernels compiled: {compiled}, in {seconds:.1f} s"
    )
    taken = [*lines("took", choices.taken), *lines("took", choices.others)]
    return "\n".join([headline, *taken, *lines("left", choices.left)])
