"""The RMSNorms between a model's GEMMs, which let the next GEMM start to read its weights."""

import json
import operator
import types
from typing import Any

import torch
from torch import Tensor, fx
from vllm.compilation.passes.inductor_pass import InductorPass
from vllm.model_executor.layers.layernorm import GemmaRMSNorm, RMSNorm
from vllm.model_executor.models.transformers.fusers import rms_norm as of_transformers

from tilejit.vllm._operator import LIBRARY, launch

_KINDS = {
    RMSNorm: "rms",
    GemmaRMSNorm: "gemma",
    of_transformers.TPAwareRMSNorm: "rms",
    of_transformers.TPAwareGemmaRMSNorm: "gemma",
}
_DTYPES = {torch.bfloat16: "bf16", torch.float16: "f16"}
_WIDEST = 24576


def is_of_hidden_states(module: Any, model_config: Any) -> bool:
    """Inductor fuses the norms of single heads with the code round them, so those are left."""
    return (
        type(module) in _KINDS
        and getattr(module, "has_weight", True)
        and getattr(module, "variance_size_override", None) is None
        and module.weight.shape == (model_config.get_hidden_size(),)
        and len(module.weight) <= _WIDEST
        and module.weight.dtype == model_config.dtype
        and module.weight.dtype in _DTYPES
    )


class Norm:
    """How one norm is computed."""

    OP = "norm"

    def __init__(self, module: Any) -> None:
        keys = {"op": "norm", "dtype": _DTYPES[module.weight.dtype], "kind": _KINDS[type(module)]}
        self.problems = (json.dumps(keys),)

    def install(self, module: Any) -> None:
        module.tilejit_problem = self.problems[0]
        module.forward = types.MethodType(_forward, module)


def _forward(module: Any, x: Tensor, residual: Tensor | None = None) -> Any:
    weight = module.weight
    is_plain = x.dtype == weight.dtype and x.shape[-1] == weight.shape[0]
    if not is_plain or (residual is not None and residual.dtype != x.dtype):
        return type(module).forward(module, x, residual)
    settings = (weight, module.variance_epsilon, module.tilejit_problem)
    if residual is None:
        return torch.ops.tilejit.norm(x, *settings)
    return torch.ops.tilejit.add_norm(x, residual, *settings)


def _rows(tensor: Tensor) -> Tensor:
    rows = tensor if tensor.dim() == 2 else tensor.reshape(-1, tensor.shape[-1])
    return rows if rows.stride(1) == 1 else rows.contiguous()


def _launch(problem: str, weight: Tensor, epsilon: float, tensors: dict[str, Tensor]) -> None:
    operands = {name: _rows(tensor) for name, tensor in tensors.items()}
    launch(problem, operands | {"weight": weight, "epsilon": epsilon})


def _norm(x: Tensor, weight: Tensor, epsilon: float, problem: str) -> Tensor:
    out = x.new_empty(x.shape)
    _launch(problem, weight, epsilon, {"in": x, "out": out})
    return out


def _add_norm(
    x: Tensor, residual: Tensor, weight: Tensor, epsilon: float, problem: str
) -> tuple[Tensor, Tensor]:
    out, sums = x.new_empty(x.shape), x.new_empty(x.shape)
    tensors = {"in": x, "residual": residual, "out": out, "residual_out": sums}
    _launch(problem, weight, epsilon, tensors)
    return out, sums


def _define(name: str, function: Any, fake: Any) -> None:
    LIBRARY.define(name + torch.library.infer_schema(function, mutates_args=()))
    LIBRARY.impl(name, function, "CompositeExplicitAutograd")
    torch.library.register_fake(f"tilejit::{name}", fake, lib=LIBRARY)


_define("norm", _norm, lambda x, *_: x.new_empty(x.shape))
_define("add_norm", _add_norm, lambda x, *_: (x.new_empty(x.shape), x.new_empty(x.shape)))


def _is_plain_sum(node: Any) -> bool:
    """Whether it adds two tensors of its own shape and dtype, and the result is contiguous."""
    if node.target is not torch.ops.aten.add.Tensor or node.kwargs:
        return False
    values: list[Any] = [getattr(each, "meta", {}).get("val") for each in (node, *node.args)]
    if not all(map(torch.is_tensor, values)):
        return False
    return len({(str(it.shape), it.dtype) for it in values}) == 1 and values[0].is_contiguous()


class FuseAdditions(InductorPass):
    """Transformers' classes add the residual by itself. The norm does that with the same bits."""

    def __call__(self, graph: fx.Graph) -> None:
        for norm in graph.find_nodes(op="call_function", target=torch.ops.tilejit.norm.default):
            total, weight, *settings = norm.args
            if not _is_plain_sum(total) or weight.op != "placeholder":
                continue
            with graph.inserting_before(total):
                arguments = (*total.args, weight, *settings)
                both = graph.call_function(torch.ops.tilejit.add_norm.default, arguments)
                both.meta["val"] = (norm.meta["val"], total.meta["val"])
                parts = [graph.call_function(operator.getitem, (both, place)) for place in (0, 1)]
            for old, new in zip((norm, total), parts, strict=True):
                new.meta["val"] = old.meta["val"]
                old.replace_all_uses_with(new)
                graph.erase_node(old)
