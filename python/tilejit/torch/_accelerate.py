"""Swaps a model's layers for ones that call tilejit, and swaps them back."""

import logging
import warnings
from typing import TypeVar

import torch
from torch import nn

from tilejit._native import Error
from tilejit.torch._checks import DTYPES, STRICT
from tilejit.torch._classes import change_class, restore_class
from tilejit.torch._decoder._taking import restore_part, take_parts
from tilejit.torch._experts import (
    activation_of_experts,
    are_experts,
    experts_in,
    restore_experts,
    take_experts,
)
from tilejit.torch._layers import Layer, Linear
from tilejit.torch._mlp import GatedMLP as GatedMLP  # Older pickles look for it here.
from tilejit.torch._mlp import Mlp, kind_of_mlp
from tilejit.torch._report import is_conv1d, report, why_left

Model = TypeVar("Model", bound=nn.Module)

_LOG = logging.getLogger("tilejit")

_FAIR_SHARE = 0.9
"""With less of a model's weights than this, the report is logged as a warning."""


def _is_taken(module: nn.Module) -> bool:
    return isinstance(module, Layer) or experts_in(module) is not None


def _take(module: nn.Module) -> bool:
    """Returns whether a call of the module is sure to reach tilejit."""
    if are_experts(module):
        take_experts(module, str(activation_of_experts(module)))
        return True
    if is_conv1d(module):
        from tilejit.torch._conv1d import Conv1D

        return change_class(module, Conv1D)
    return change_class(module, Linear)


def _is_off_hopper(model: nn.Module) -> bool:
    gpus = {each.device for each in model.parameters() if each.is_cuda}
    # Fake tensors may be on a GPU that is not there.
    return torch.cuda.is_initialized() and any(
        torch.cuda.get_device_capability(gpu) != (9, 0) for gpu in gpus
    )


def accelerate(model: Model, *, strict: bool = False, merge_qkv: bool = False) -> Model:
    """Makes a model's bf16 and f16 linear layers, gated MLPs and experts call tilejit.

    It returns the model, whose weights, their names and hooks stay as they are. The calls use the
    default runtime. One on the CPU or in f32 goes to PyTorch, or with `strict` is an error.
    In eval mode with gradients off, RMSNorms, rotary embedding, attention and routers do too.
    `merge_qkv` moves the parameters of q, k and v into one allocation, so that they take one GEMM.
    """
    doubtful = []
    for name, module in model.named_modules():
        if not _is_taken(module) and why_left(module) is None and not _take(module):
            doubtful.append(name)
        if _is_taken(module):
            setattr(module, STRICT, strict)
    if not any(map(_is_taken, model.modules())):
        raise Error("the model has no nn.Linear of bf16 or f16; convert it first, with .to(dtype)")
    for name, module in model.named_modules():
        if isinstance(module, Mlp) or not any(map(_is_taken, module.children())):
            continue
        if (kind := kind_of_mlp(module)) and not change_class(module, kind):
            doubtful.append(name)
    take_parts(model, merge_qkv)
    if doubtful:
        warnings.warn(
            f"{len(doubtful)} modules, such as {doubtful[0]!r}, have had `forward` replaced, and "
            "may not call tilejit; call accelerate before whatever replaces it",
            stacklevel=2,
        )
    made = report(model)
    _LOG.log(logging.INFO if made.share >= _FAIR_SHARE else logging.WARNING, "%s", made)
    if set(made.taken.values()) <= set(DTYPES.values()) and _is_off_hopper(model):
        _LOG.warning("on this GPU, expect 16-bit layers to be batch-invariant, but no faster")
    return model


def restore(model: Model) -> Model:
    """Undoes `accelerate`, and returns the model. Quantised layers stay, as PyTorch has none."""
    for module in model.modules():
        restore_part(module)
        restore_class(module)
        vars(module).pop(STRICT, None)
        if (experts := experts_in(module)) and not experts.packed:
            restore_experts(module)
    return model
