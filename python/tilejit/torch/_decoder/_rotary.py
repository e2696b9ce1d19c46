"""Llama's attention module: the GEMMs of q, k and v, and one launch to rotate and cache them."""

import inspect
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from tilejit import _layer_ops
from tilejit._watching import is_watched
from tilejit.torch._classes import Mixin, must_be_called
from tilejit.torch._decoder._attention import attend
from tilejit.torch._decoder._inference import PerPass, Problem, computes
from tilejit.torch._decoder._norm import Norm, epsilon_of
from tilejit.torch._layers import Linear, Part
from tilejit.torch._linear import Matrix, product

_ANGLES = PerPass()
_SLOTS = PerPass()


class StaticWrite(NamedTuple):
    """A layer of a `StaticCache`, and the slots that it has set aside for a call's tokens."""

    layer: Any
    slots: Tensor


def _joined(tensors: Sequence[Tensor]) -> Tensor | None:
    """One tensor over them all, if each starts where the last one ends. It owns no memory."""
    first, end = tensors[0], tensors[0].data_ptr()
    for each in tensors:
        if each.data_ptr() != end or not each.is_contiguous() or each.dtype != first.dtype:
            return None
        end += each.nbytes
    start = first.data_ptr()
    memory = torch._C._construct_storage_from_data_pointer(start, first.device, end - start)
    return first.new_empty(0).set_(memory, 0, (sum(map(len, tensors)), *first.shape[1:]))


def _side_by_side(tensors: Sequence[Tensor]) -> Iterator[Tensor]:
    """Copies in one allocation. Each has its own storage, or savers would take them for one."""
    memory, start = torch.cat(list(tensors)).untyped_storage(), 0
    for each in tensors:
        yield each.new_empty(0).set_(memory[start : start + each.nbytes], 0, each.shape)
        start += each.nbytes


def _slots(layer: Any, queries: int) -> Tensor:
    """A full cache is an error, as it is in Transformers."""
    batch, _, length, _ = layer.keys.shape
    places = torch.arange(queries, device=layer.keys.device) + layer.cumulative_length
    slots = torch.arange(batch * length, device=places.device).view(batch, length)
    return slots.index_select(1, places).flatten()


def _projected(layer: Any, x: Tensor, is_constant: bool) -> Tensor:
    """Weights are promised to be constant only if the layer need not be called."""
    if is_constant:
        return product(x, layer.matrix(), constant_weights=True)
    out: Tensor = layer(x)
    # A hook may have kept the output, which the rotation would change.
    return out.clone() if must_be_called(layer, x.device) else out


class RotaryAttention(Mixin):
    """It may have Qwen3's norms of q and k."""

    q_proj: Any
    k_proj: Any
    v_proj: Any
    o_proj: Any
    head_dim: int
    layer_idx: int
    scaling: float
    config: Any

    is_merged = False
    """Whether `lay_out` was last asked to put the parameters together."""

    def problem(self) -> Problem:
        return {"op": "rope", "norm": "rms"} if "q_norm" in self._modules else {"op": "rope"}

    def projections(self) -> tuple[Any, Any, Any]:
        return self.q_proj, self.k_proj, self.v_proj

    def norms(self) -> list[Any]:
        return [self._modules[name] for name in ("q_norm", "k_norm") if name in self._modules]

    def lay_out(self, together: bool) -> None:
        """Moves the three layers' parameters into one allocation, or else out of it again."""
        if any(type(layer) is not Linear for layer in self.projections()):
            return
        self.is_merged = together
        for name in ("weight", "bias"):
            parameters = [getattr(layer, name) for layer in self.projections()]
            if any(it is None or it.is_meta for it in parameters):
                return
            if len({(it.dtype, it.device) for it in parameters}) > 1:
                return
            data = [it.data for it in parameters]
            if together == (_joined(data) is None):
                with torch.inference_mode(any(it.is_inference() for it in data)):
                    moved = list(_side_by_side(data)) if together else [it.clone() for it in data]
                for parameter, part in zip(parameters, moved, strict=True):
                    parameter.data = part

    def has_bare_projections(self, x: Tensor) -> bool:
        """Whether the three layers are tilejit's, of one kind, and need not be called."""
        layers = self.projections()
        return {type(layer) for layer in layers} in ({Linear}, {Part}) and not any(
            must_be_called(layer, x.device) for layer in layers
        )

    def merged(self, x: Tensor) -> Matrix | None:
        """The matrix of all three layers, if there is one and they need not be called."""
        layers = self.projections()
        are_parts = type(layers[0]) is Part
        if not (are_parts or self.is_merged) or not self.has_bare_projections(x):
            return None
        if are_parts:
            whole: Matrix = layers[0].whole.matrix()
            return whole
        if is_watched(torch, (x,)):
            return None
        weight = _joined([layer.weight for layer in layers])
        biases = [layer.bias for layer in layers if layer.bias is not None]
        bias = _joined(biases) if len(biases) == len(layers) else None
        return None if weight is None or (biases and bias is None) else Matrix(weight, bias)

    def takes(self, x: Tensor, angles: Any) -> bool:
        return (
            angles is not None
            and x.dim() == 3
            and angles[0].shape[1:] == (x.shape[1], self.head_dim)
            and angles[0].dtype in (x.dtype, torch.float32)
            and computes(self, self.problem(), x, x.dtype)
            and all(
                isinstance(norm, Norm)
                and norm.weight.dtype == x.dtype
                and not must_be_called(norm, x.device)
                for norm in self.norms()
            )
        )

    def set_slots_aside(self, x: Tensor, angles: Any, cache: Any) -> StaticWrite | None:
        """None unless the cache is static, so that "rope" can write to it."""
        layers = getattr(cache, "layers", ())
        if is_watched(torch, (x,)) or self.layer_idx >= len(layers) or cache.offloading:
            return None
        layer = layers[self.layer_idx]
        if (
            (type(cache).__name__, type(layer).__name__) != ("StaticCache", "StaticLayer")
            or not layer.is_initialized
            or not torch.is_tensor(getattr(layer, "cumulative_length", None))
            or (len(layer.keys), layer.keys.dtype) != (len(x), x.dtype)
        ):
            return None
        key = (id(cache), layer.keys.shape, x.device)
        slots = _SLOTS.get(self, angles[0], key, lambda: _slots(layer, x.shape[1]))
        layer.cumulative_length.add_(x.shape[1])
        return StaticWrite(layer, slots)

    def _angles(self, x: Tensor, angles: Any) -> list[Tensor]:
        """A row for each token. Transformers repeats the first half of each in its second."""

        def make() -> list[Tensor]:
            halves = [it.expand(len(x), -1, -1)[..., : self.head_dim // 2] for it in angles]
            return [it.flatten(0, 1).contiguous() for it in halves]

        if is_watched(torch, (x,)):
            return make()
        return _ANGLES.get(self, angles[0], len(x), make)

    def _heads(self, x: Tensor, is_constant: bool) -> list[Tensor]:
        """q, k and v, as [tokens, heads, head_size]."""
        tokens, layers = x.shape[0] * x.shape[1], self.projections()
        if matrix := self.merged(x):
            qkv = product(x.reshape(tokens, -1), matrix, constant_weights=is_constant)
            counts = [layer.out_features // self.head_dim for layer in layers]
            return list(qkv.view(tokens, -1, self.head_dim).split_with_sizes(counts, 1))
        return [
            _projected(layer, x, is_constant).view(tokens, -1, self.head_dim) for layer in layers
        ]

    def mix(
        self,
        x: Tensor,
        angles: Any,
        mask: Any,
        cache: Any,
        write: StaticWrite | None,
        is_constant: bool,
        keywords: dict[str, Any],
    ) -> tuple[Tensor, Any]:
        """The input of `o_proj`, and the attention's weights if they were asked for."""
        cos, sin = self._angles(x, angles)
        q, k, v = self._heads(x, is_constant)
        others: dict[str, Any] = {"constant_weights": is_constant}
        if norms := self.norms():
            others.update(norm="rms", epsilon=epsilon_of(norms[0]))
            others.update(q_weight=norms[0].weight, k_weight=norms[1].weight)
        if write:
            keys, values = write.layer.keys, write.layer.values
            others.update(k_cache=keys.transpose(1, 2), v_cache=values.transpose(1, 2))
            others.update(v=v, slots=write.slots)
        _layer_ops.rope(q, k, cos, sin, **others)

        def by_sequence(heads: Tensor) -> Tensor:
            return heads.view(*x.shape[:2], -1, self.head_dim).transpose(1, 2)

        if not write:
            keys, values = by_sequence(k), by_sequence(v)
            if cache is not None:
                keys, values = cache.update(keys, values, self.layer_idx)
        window = getattr(self, "sliding_window", getattr(self.config, "sliding_window", None))
        keywords = keywords | {"scaling": self.scaling, "sliding_window": window}
        out, weights = attend(self, by_sequence(q), keys, values, mask, **keywords)
        return out.reshape(*x.shape[:2], -1), weights

    def forward(self, hidden_states: Tensor, *arguments: Any, **keywords: Any) -> Any:
        angles, mask, cache, others = inputs_in(keywords)
        if arguments or not self.takes(hidden_states, angles):
            return super().forward(hidden_states, *arguments, **keywords)
        write = self.set_slots_aside(hidden_states, angles, cache)
        mixed, weights = self.mix(hidden_states, angles, mask, cache, write, False, others)
        return self.o_proj(mixed), weights


def inputs_in(keywords: dict[str, Any]) -> tuple[Any, Any, Any, dict[str, Any]]:
    """The angles, the mask, the cache and the rest. The cache's name depends on the version."""
    others = dict(keywords)
    names = ("position_embeddings", "attention_mask", "cache", "past_key_values")
    angles, mask, cache, older = (others.pop(name, None) for name in names)
    return angles, mask, older if cache is None else cache, others


def _is_transformers_own(function: Any, source: Any) -> bool:
    """Whether neither it nor a wrapper round it is someone else's code.

    Transformers has the package `kernels`, if there is one, wrap functions or make them modules.
    """
    if isinstance(function, nn.Module):
        function = type(function).forward
    packages = (
        source.__file__.rpartition("models")[0],
        *getattr(sys.modules.get("kernels"), "__path__", ()),
    )
    inner = getattr(function, "__wrapped__", None)
    return (
        inspect.isfunction(function)
        and function.__code__.co_filename.startswith(packages)
        and (inner is None or _is_transformers_own(inner, source))
    )


def _is_unpatched(kind: Any) -> bool:
    """Tools for long contexts and for steering replace these functions."""
    source = sys.modules[kind.__module__]
    functions = (kind.forward, source.apply_rotary_pos_emb, source.rotate_half)
    return all(_is_transformers_own(function, source) for function in functions)


def family_of(module: nn.Module, role: str) -> str | None:
    """The family's name, if this is the `Attention` or the `DecoderLayer` of one like Llama."""
    for folder, family in (
        ("llama", "Llama"),
        ("mistral", "Mistral"),
        ("mixtral", "Mixtral"),
        ("qwen2", "Qwen2"),
        ("qwen2_moe", "Qwen2Moe"),
        ("qwen3", "Qwen3"),
        ("qwen3_moe", "Qwen3Moe"),
    ):
        source = f"transformers.models.{folder}.modeling_{folder}"
        if (type(module).__module__, type(module).__name__) == (source, family + role):
            return family if _is_unpatched(type(module)) else None
    return None
