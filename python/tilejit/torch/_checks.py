"""What both operators refuse."""

from collections.abc import Iterable

from torch import Tensor

from tilejit._native import Error

NO_GRADIENTS = "tilejit is for inference, and has no gradients; use torch.no_grad()"


def check_one_device(op: str, tensors: Iterable[Tensor | None]) -> None:
    """For fake implementations, which PyTorch runs if even one tensor is on the meta device."""
    devices = sorted({str(tensor.device) for tensor in tensors if tensor is not None})
    if len(devices) > 1:
        raise Error(f"{op}: the tensors are on {' and '.join(devices)}, but must be on one device")
