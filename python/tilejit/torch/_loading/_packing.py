"""One tensor that a model is waiting for, and the checkpoint's layers that it is made from."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn

from tilejit._native import StoredFormat
from tilejit._pack import pack_layer, unpack
from tilejit.torch._checkpoint import Layer
from tilejit.torch._rows import merge_layers


@dataclasses.dataclass
class Packing:
    """The module has a buffer of this name, which holds the tensor's place on its device."""

    module: nn.Module
    name: str
    dtype: torch.dtype
    format: StoredFormat
    layers: Sequence[Layer]
    join: Callable[[Sequence[Layer], StoredFormat], Layer] = merge_layers
    is_unpacked: bool = False
    """Whether the module multiplies by the weights itself, and so needs them in 16 bits."""
    bias: torch.Tensor | None = None

    def problems(self) -> list[dict[str, Any]]:
        """They have the kernels that `run` needs, which do not depend on the size."""
        first = self.layers[0]
        keys = {"n": first.n, "k": first.k, "format": self.format.name, "dtype": self.dtype}
        problems = [keys | {"op": "pack", "checkpoint": self.format.checkpoint}]
        return [*problems, keys | {"op": "unpack"}] if self.is_unpacked else problems

    def run(self) -> None:
        """The place is given up first, so the device holds only one layer more than the model."""
        device = getattr(self.module, self.name).device
        if device.type == "meta":
            return
        setattr(self.module, self.name, None)
        layer = self.join(self.layers, self.format)
        tensors = {role: tensor.to(device) for role, tensor in layer.tensors.items()}
        parts = [each.n for each in self.layers] if self.join is merge_layers else []
        on_device = dataclasses.replace(layer, tensors=tensors)
        packed = pack_layer(on_device, parts, self.format, self.dtype, None)
        made = nn.Parameter(unpack(packed)) if self.is_unpacked else packed.buffer
        setattr(self.module, self.name, made)
        if self.bias is not None:
            self.module.bias = self.bias.to(device, self.dtype, copy=True)
