"""The routers of mixtures of experts that take a softmax of their logits."""

from typing import Any

import torch
from torch import Tensor, nn

from tilejit import _layer_ops
from tilejit.torch._checks import DTYPES
from tilejit.torch._classes import Mixin
from tilejit.torch._decoder._inference import Problem, computes
from tilejit.torch._linear import Matrix, call

_CLASSES = {
    f"transformers.models.{folder}.modeling_{folder}.{family}TopKRouter"
    for folder, family in (
        ("gpt_oss", "GptOss"),
        ("mixtral", "Mixtral"),
        ("olmoe", "Olmoe"),
        ("qwen2_moe", "Qwen2Moe"),
        ("qwen3_moe", "Qwen3Moe"),
    )
}


class Router(Mixin):
    """Returns the logits, and each token's weights and experts. The weights stay in f32."""

    weight: Tensor
    top_k: int

    def problem(self) -> Problem:
        return {"op": "route"}

    def matrix(self) -> Matrix:
        return Matrix(self.weight, self._parameters.get("bias"))

    def forward(self, hidden_states: Tensor) -> Any:
        weight, bias, _ = self.matrix()
        if not computes(self, self.problem(), hidden_states, weight.dtype):
            return super().forward(hidden_states)
        logits = call("", "", hidden_states.reshape(-1, weight.shape[1]), weight, bias, None, None)
        shape = (logits.shape[0], self.top_k)
        ids = logits.new_empty(shape, dtype=torch.int64)
        shares = logits.new_empty(shape, dtype=torch.float32)
        _layer_ops.route(logits, ids, shares, renormalize=getattr(self, "norm_topk_prob", True))
        return logits, shares, ids


def is_router(module: nn.Module) -> bool:
    """Whether it is one of those, and within the op's limits."""
    weight: Any = module._parameters.get("weight")
    return (
        f"{type(module).__module__}.{type(module).__name__}" in _CLASSES
        and type(weight) is nn.Parameter
        and weight.dtype in DTYPES
        and len(weight) <= 1024
        and vars(module)["top_k"] <= 32
    )
