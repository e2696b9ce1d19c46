"""GPT-2's linear layer. This is imported only for a model that has one."""

from collections.abc import Callable

from torch import Tensor
from transformers import pytorch_utils

from tilejit.torch._layers import Layer, multiplies
from tilejit.torch._linear import Matrix, call


class Conv1D(pytorch_utils.Conv1D, Layer):
    """What Transformers' `Conv1D` becomes. Its weight is [K, N]."""

    def matrix(self) -> Matrix:
        return Matrix(self.weight.t(), self.bias)

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        if multiplies(self, x, weight):
            return call("", "", x, weight.t(), self.bias, None, None)
        stock: Callable[[Tensor], Tensor] = super().forward
        return stock(x)
