"""A mixture-of-experts layer as a function that returns its output, and has gradients."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tilejit import _ops
from tilejit._packed import weights_of
from tilejit._watching import is_watched
from tilejit.torch._activations import function_of_experts
from tilejit.torch._checks import check_one_device
from tilejit.torch._gradients import plain

MATRICES = ("gate", "up", "down")

_ARGUMENTS = "str names, Tensor[] inputs, str activation, str packed"


def _word_of(name: str, packed: str) -> str:
    """`packed` describes the gate and up. Down has their N and K exchanged."""
    if not packed or name not in MATRICES:
        return ""
    *format, n, k = packed.split()
    return " ".join([*format, k, n]) if name == "down" else packed


def _compute(names: str, inputs: Sequence[Tensor], activation: str, packed: str) -> Tensor:
    operands: dict[str, Any] = {"gate": None}
    for name, tensor in zip(names.split(), inputs, strict=True):
        operands[name] = weights_of(tensor, _word_of(name, packed))
    operands["tokens"] = inputs[0].contiguous()
    out = inputs[0].new_empty(inputs[0].shape)
    _ops.moe(**operands, out=out, activation=activation)
    return out


_operator = torch.library.custom_op(
    "tilejit::experts", _compute, mutates_args=(), schema=f"({_ARGUMENTS}) -> Tensor"
)


@_operator.register_fake
def _(names: str, inputs: Sequence[Tensor], activation: str, packed: str) -> Tensor:
    check_one_device("moe", inputs)
    return inputs[0].new_empty(inputs[0].shape)


def _one_expert(operands: Mapping[str, Tensor], activation: str) -> Tensor:
    def product(x: Tensor, name: str) -> Tensor:
        return functional.linear(x, operands[name], operands.get(f"{name}_bias"))

    tokens = operands["tokens"]
    first = {name: product(tokens, name) for name in ("gate", "up") if name in operands}
    out = product(function_of_experts(activation)(**first), "down")
    return (out * operands["router_weights"][:, None]).to(tokens.dtype)


# It is an operator because it reads the routing on the host, which no compiler can trace.
@torch.library.custom_op(
    "tilejit::experts_backward",
    mutates_args=(),
    schema=f"({_ARGUMENTS}, str wanted, Tensor of_output) -> Tensor[]",
)
def _gradients(
    names: str,
    inputs: Sequence[Tensor],
    activation: str,
    packed: str,
    wanted: str,
    of_output: Tensor,
) -> list[Tensor]:
    """Those of the operands in `wanted`. PyTorch runs each expert again, and differentiates it."""
    operands = dict(zip(names.split(), inputs, strict=True))
    ids = operands.pop("expert_ids")
    gradients = {name: torch.zeros_like(operands[name]) for name in wanted.split()}
    for expert in range(len(operands["up"])):
        rows, choices = torch.where(ids == expert)
        if len(rows) == 0:
            continue
        routed = {"tokens": (rows,), "router_weights": (rows, choices)}
        own = {
            name: plain(tensor[routed.get(name, expert)], _word_of(name, packed))
            for name, tensor in operands.items()
        }
        _, pull, *_ = torch.func.vjp(
            lambda varied, own=own: _one_expert(own | varied, activation),
            {name: own[name] for name in gradients},
        )
        for name, share in pull(of_output[rows])[0].items():
            if name in routed:
                gradients[name].index_put_(routed[name], share, accumulate=True)
            else:
                gradients[name][expert] = share
    return list(gradients.values())


@_gradients.register_fake
def _(names: str, inputs: Any, activation: str, packed: str, wanted: str, of_output: Any) -> Any:
    operands = dict(zip(names.split(), inputs, strict=True))
    return [torch.empty_like(operands[name]) for name in wanted.split()]


def _keep(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.names, tensors, *ctx.words = inputs
    ctx.save_for_backward(*tensors)


def _backward(ctx: Any, of_output: Tensor) -> tuple[Any, ...]:
    names = ctx.names.split()
    wanted = [name for name, needs in zip(names, ctx.needs_input_grad[1], strict=True) if needs]
    found = _gradients(ctx.names, list(ctx.saved_tensors), *ctx.words, " ".join(wanted), of_output)
    gradients = dict(zip(wanted, found, strict=True))
    return None, [gradients.get(name) for name in names], None, None


_operator.register_autograd(_backward, setup_context=_keep)


def moe(operands: Mapping[str, Tensor], activation: str, packed: str) -> Tensor:
    """The operands are the inputs of `tilejit.moe`, of which `tokens` comes first.

    If the matrices are the buffers of `PackedWeights`, `packed` is the word that describes up.
    """
    inputs = list(operands.values())
    compute = _operator if torch.is_grad_enabled() or is_watched(torch, inputs) else _compute
    out: Tensor = compute(" ".join(operands), inputs, activation, packed)
    return out
