"""The backward pass of a linear layer, which PyTorch computes."""

from typing import Any

from torch import Tensor
from torch.nn import functional

from tilejit._pack import unpack
from tilejit._packed import weights_of
from tilejit.torch._activations import DERIVATIVES, FUNCTIONS


def plain(weight: Any, packed: str) -> Any:
    """The 16-bit matrix that a weight stands for, if there is one."""
    return unpack(weights_of(weight, packed)) if packed and weight is not None else weight


def keep_for_linear(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    """Like PyTorch, it keeps a plain layer's input only if the weight needs a gradient."""
    x, weight, *others, ctx.activation, ctx.packed = inputs
    ctx.save_for_backward(x if ctx.activation or weight.requires_grad else None, weight, *others)


def _rows(tensor: Tensor) -> Tensor:
    return tensor.unsqueeze(0).flatten(0, -2)


def linear_gradients(ctx: Any, of_output: Tensor) -> tuple[Tensor | None, ...]:
    """A gated layer's two products were never stored, so they are computed here."""
    x, weight, bias, up_weight, up_bias = ctx.saved_tensors
    weight, up_weight = plain(weight, ctx.packed), plain(up_weight, ctx.packed)
    products = [(of_output, weight, bias)]
    if ctx.activation:
        gate, up = functional.linear(x, weight, bias), functional.linear(x, up_weight, up_bias)
        of_gate = DERIVATIVES[ctx.activation](of_output * up, gate)
        of_up = of_output * FUNCTIONS[ctx.activation](gate)
        products = [(of_gate, weight, bias), (of_up, up_weight, up_bias)]

    wanted = ctx.needs_input_grad
    gradients: list[Any] = [None] * len(wanted)
    for place, (of_product, matrix, added) in zip((1, 3), products, strict=False):
        if wanted[0]:
            share = of_product @ matrix
            gradients[0] = share if gradients[0] is None else gradients[0] + share
        if wanted[place]:
            gradients[place] = _rows(of_product).T @ _rows(x)
        if wanted[place + 1]:
            gradients[place + 1] = of_product.sum_to_size(added.shape)
    return tuple(gradients)
