"""Finds these parts in a model, takes them and gives them back."""

import itertools
from collections.abc import Iterator

from torch import nn

from tilejit.torch._checks import DTYPES
from tilejit.torch._classes import Mixin, mix_in
from tilejit.torch._decoder._attention import (
    is_attending,
    is_attention,
    problem_of_attention,
    restore_attention,
    take_attention,
)
from tilejit.torch._decoder._block import Block
from tilejit.torch._decoder._inference import Problem
from tilejit.torch._decoder._norm import Norm, kind_of_norm
from tilejit.torch._decoder._rotary import RotaryAttention, family_of
from tilejit.torch._decoder._router import Router, is_router


def take_parts(model: nn.Module, merge_qkv: bool) -> None:
    """It comes after the model's linear layers have been taken."""
    for module in model.modules():
        if not is_attending(module) and is_attention(module, model):
            take_attention(module)
        if not isinstance(module, Mixin):
            if kind := kind_of_norm(module):
                mix_in(module, kind)
            elif is_router(module):
                mix_in(module, Router)
            elif family_of(module, "Attention") and is_attending(module):
                mix_in(module, RotaryAttention)
            elif family_of(module, "DecoderLayer"):
                mix_in(module, Block)
        if merge_qkv and isinstance(module, RotaryAttention):
            module.lay_out(together=True)


def restore_part(module: nn.Module) -> None:
    """It comes before the module and its layers get their classes back."""
    if isinstance(module, RotaryAttention) and module.is_merged:
        module.lay_out(together=False)
        del module.is_merged
    if is_attending(module):
        restore_attention(module)


def problems_of_part(module: nn.Module) -> Iterator[Problem]:
    """Those that are not GEMMs."""
    problems = [module.problem()] if isinstance(module, Norm | RotaryAttention | Router) else []
    if is_attending(module):
        problems.append(problem_of_attention(module.head_dim))
    if problems:
        tensors = itertools.chain(module.parameters(), module.buffers())
        if dtype := DTYPES.get(next(it.dtype for it in tensors if it.is_floating_point())):
            yield from (problem | {"dtype": dtype} for problem in problems)
