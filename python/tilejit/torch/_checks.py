"""What the operators refuse, and which of a layer's calls go to PyTorch."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from tilejit._native import Error

DTYPES = {torch.bfloat16: "bf16", torch.float16: "f16"}
"""Those of the layers that tilejit takes."""

STRICT = "tilejit_strict"
"""The attribute of a layer that forbids it to call PyTorch."""


def check_one_device(op: str, tensors: Iterable[Tensor | None]) -> None:
    """For fake implementations, which PyTorch runs if even one tensor is on the meta device."""
    devices = sorted({str(tensor.device) for tensor in tensors if tensor is not None})
    if len(devices) > 1:
        raise Error(f"{op}: the tensors are on {' and '.join(devices)}, but must be on one device")


def is_on_gpu(tensor: Tensor) -> bool:
    """Tests without a GPU replace this."""
    return bool(tensor.is_cuda)


def is_ours(layer: nn.Module, x: Tensor, dtype: torch.dtype) -> bool:
    """Whether tilejit computes this call of a layer whose weights have this dtype."""
    if is_on_gpu(x) and dtype in DTYPES:
        return True
    if getattr(layer, STRICT, False):
        raise Error(
            f"{type(layer).__name__} is called on {x.device} in {dtype}, and is strict, so it "
            "needs a CUDA device and bf16 or f16"
        )
    return False
