"""Experts that follow Transformers' interface, which stacks each of their matrices."""

import copy
import dataclasses
import math
from typing import Any

import torch
from torch import Tensor, nn

from tilejit.torch._activations import functions_of_experts
from tilejit.torch._checks import is_ours
from tilejit.torch._moe import MATRICES, moe

_NAME = "tilejit"
"""That of the implementation, and of the attribute in which a module has its `Experts`."""


def are_experts(module: nn.Module) -> bool:
    """Whether `use_experts_implementation` chooses how this module is computed."""
    return "is_transposed" in vars(module) and hasattr(type(module).forward, "__wrapped__")


def names_of_matrices(module: Any) -> tuple[str, str]:
    """The parameters that come before the activation, and after."""
    return "gate_up_proj" if module.has_gate else "up_proj", "down_proj"


def _split(module: Any, first: Tensor) -> dict[str, Tensor]:
    """Views of the gate and up, whose rows are the second dimension."""
    if not module.has_gate:
        return {"up": first}
    gate, up = first.chunk(2, 1) if module.is_concatenated else (first[:, ::2], first[:, 1::2])
    return {"gate": gate, "up": up}


def _limit_of(module: Any) -> float | None:
    """The bound of its clamps, under either name that models have for it."""
    limit = getattr(module, "limit", getattr(module, "swiglu_limit", None))
    return limit if isinstance(limit, int | float) and 0 < limit < math.inf else None


def activation_of_experts(module: Any) -> str | None:
    """Models have code of their own for it, so this compares its values with each known one's."""
    steps = torch.logspace(-1, 3, 16, dtype=torch.float32, device="cpu")
    products = torch.cartesian_prod(*[torch.cat([steps, -steps])] * 2).repeat(1, 2)
    products[:, 2:] = products[:, 2:].flip(0, 1) / 3
    try:
        stock = (module._apply_gate if module.has_gate else module.act_fn)(products.clone())
    except RuntimeError:  # It has weights of its own, or a size that it counts on.
        return None
    known = functions_of_experts(_limit_of(module)) | functions_of_experts(None)
    for text, function in known.items():
        if ("gate" in text) == module.has_gate:
            values = function(**_split(module, products))
            if values.shape == stock.shape and values.allclose(stock, rtol=1e-5, atol=1e-6):
                return text
    return None


def _in_rows(module: Any, matrix: Tensor) -> Tensor:
    """[experts, N, K], which is a copy only if the parameter was replaced since it was laid out."""
    matrix = matrix.mT if module.is_transposed else matrix
    return matrix if matrix.stride(-1) == 1 else matrix.contiguous()


@dataclasses.dataclass
class Experts:
    """What tilejit keeps of a module that it has taken."""

    activation: str
    stock_config: Any
    packed: str = ""
    """If the matrices are buffers such as `packed_up`, the word that describes that one."""

    def weights(self, module: Any) -> dict[str, Tensor]:
        """The operands of "moe" that the module holds."""
        first, last = names_of_matrices(module)
        if self.packed:
            names = MATRICES if module.has_gate else MATRICES[1:]
            operands = {name: getattr(module, f"packed_{name}") for name in names}
        else:
            operands = _split(module, _in_rows(module, getattr(module, first)))
            operands["down"] = _in_rows(module, getattr(module, last))
        if module.has_bias:
            for name, bias in _split(module, getattr(module, f"{first}_bias")).items():
                operands[f"{name}_bias"] = bias
            operands["down_bias"] = module.down_proj_bias
        return operands

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickled model may be the first in its process to name the implementation."""
        _interface().register(_NAME, _forward)
        vars(self).update(state)


def _interface() -> Any:
    from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS

    return ALL_EXPERTS_FUNCTIONS


def experts_in(module: nn.Module) -> Experts | None:
    """None unless these are experts that tilejit has taken."""
    found = vars(module).get(_NAME)
    return found if isinstance(found, Experts) else None


def _forward(
    module: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor
) -> Tensor:
    """The arguments have the names that the interface gives them."""
    x, ids, weights = hidden_states, top_k_index, top_k_weights
    experts: Experts = module.tilejit
    dtype = module.down_proj.dtype
    if not experts.packed and not is_ours(module, x, dtype):
        eager = type(module).forward.__wrapped__
        stock = _interface().get_interface(experts.stock_config._experts_implementation, eager)
        out: Tensor = stock(module, x, ids, weights)
        return out
    inputs = {"tokens": x.to(dtype), "expert_ids": ids, "router_weights": weights}
    inputs.update(experts.weights(module))
    return moe(inputs, experts.activation, experts.packed).to(x.dtype)


def take_experts(module: Any, activation: str, packed: str = "") -> None:
    """The module gets a config of its own, since other modules and models share the first."""
    _interface().register(_NAME, _forward)
    module.tilejit = Experts(activation, module.config, packed)
    module.config = copy.copy(module.config)
    module.config._experts_implementation_internal = _NAME
    if module.is_transposed and not packed:
        for name in names_of_matrices(module):
            matrix = getattr(module, name)
            matrix.data = matrix.data.mT.contiguous().mT


def restore_experts(module: Any) -> None:
    """Undoes `take_experts`, for experts that are not packed."""
    module.config = vars(module).pop(_NAME).stock_config
    if module.is_transposed:
        for name in names_of_matrices(module):
            matrix = getattr(module, name)
            matrix.data = matrix.data.contiguous()
