"""Chooses which of a loaded model's layers to take, and prepares their kernels."""

import time
from collections.abc import Iterator
from typing import Any

import torch
from vllm import envs
from vllm.config import get_current_vllm_config
from vllm.distributed import get_tensor_model_parallel_rank
from vllm.logger import init_logger
from vllm.model_executor.layers import linear
from vllm.model_executor.layers.attention import Attention
from vllm.model_executor.layers.fused_moe import RoutedExperts
from vllm.model_executor.layers.fused_moe.router.gate_linear import GateLinear
from vllm.model_executor.layers.vocab_parallel_embedding import (
    ParallelLMHead,
    VocabParallelEmbedding,
)
from vllm.model_executor.models.interfaces import supports_multimodal
from vllm.platforms import current_platform

from tilejit._runtime import default_runtime
from tilejit.vllm import _attention, _norm, _rotary
from tilejit.vllm._experts import Experts
from tilejit.vllm._formats import format_of
from tilejit.vllm._linear import Linear
from tilejit.vllm._method import Settings
from tilejit.vllm._mlp import fuse
from tilejit.vllm._operator import prepare
from tilejit.vllm._report import CHOICES, Choices, LeftToVllm, summary

_LOG = init_logger("vllm.tilejit")

_PLAIN_FORWARDS = (
    linear.ReplicatedLinear.forward,
    linear.ColumnParallelLinear.forward,
    linear.RowParallelLinear.forward,
)

_NARROW = 256
"""Up to this N a GEMM has too few tiles, and cuBLAS makes up for that by splitting K."""


def is_hopper() -> bool:
    """Elsewhere, only the kernels for packed weights are known to be faster than vLLM's."""
    return bool(current_platform.is_device_capability(90))


def why_nothing_is_taken(config: Any) -> str | None:
    """A reason that holds for every layer, or None."""
    if not (current_platform.is_cuda() and current_platform.has_device_capability(80)):
        return "tilejit needs an NVIDIA GPU of sm_80 or newer"
    offload = config.offload_config
    if offload.uva.cpu_offload_gb > 0 or offload.prefetch.offload_group_size > 0:
        return "weights are offloaded"
    return None


def _layers(model: Any, model_config: Any) -> Iterator[tuple[str, Any]]:
    kinds: tuple[type, ...] = (linear.LinearBase, RoutedExperts, ParallelLMHead)
    has_head = any(isinstance(module, ParallelLMHead) for module in model.modules())
    is_tied = getattr(model_config.hf_text_config, "tie_word_embeddings", False)
    if is_tied and not has_head and model_config.runner_type == "generate":
        kinds += (VocabParallelEmbedding,)
    return ((name, each) for name, each in model.named_modules() if isinstance(each, kinds))


def _language_model(model: Any) -> Any:
    """An empty module, if a model with towers has none that vLLM can find."""
    if not supports_multimodal(model):
        return model
    try:
        language: Any = model.get_language_model()
    except NotImplementedError:
        return torch.nn.Module()
    # For transformers' classes, vLLM gives a copy of the whole model, with another `model` in it.
    if language is not model and language._modules is model._modules:
        return language.model or torch.nn.Module()
    return language


def _has_own_kernels(model: Any) -> bool:
    """The models in this package of vLLM's multiply by some of their layers' weights directly."""
    classes = (*type(model).__mro__, *type(_language_model(model)).__mro__)
    return any(each.__module__.startswith("vllm.models.") for each in classes)


def _check_linear(name: str, layer: Any, model_config: Any) -> None:
    if isinstance(layer, VocabParallelEmbedding):
        if model_config.head_dtype != model_config.dtype:
            raise LeftToVllm(f"its output is in {model_config.head_dtype}")
        return
    is_quantised = format_of(layer).is_quantised
    is_router = isinstance(layer, GateLinear) or (
        isinstance(layer, linear.ReplicatedLinear) and layer.output_size <= _NARROW
    )
    if is_router and not is_quantised and not envs.VLLM_BATCH_INVARIANT:
        raise LeftToVllm("it is too narrow to gain")
    if type(layer).forward not in _PLAIN_FORWARDS and not isinstance(layer, GateLinear):
        raise LeftToVllm(f"{type(layer).__name__} has a forward of its own")
    is_reshaped = not is_quantised and layer.weight.dim() != 2
    if is_reshaped or name.endswith("kv_b_proj") or getattr(layer, "is_bmm", False):
        raise LeftToVllm("another kernel reads its weights")


def _choose(
    model: Any, model_config: Any, config: Any, settings: Settings
) -> tuple[dict[Any, Linear | Experts], dict[str, str]]:
    """How each layer that is taken will be computed, and why each other is left."""
    for_all = why_nothing_is_taken(config)
    has_own_kernels = _has_own_kernels(model)
    language = set(_language_model(model).modules())
    taken: dict[Any, Linear | Experts] = {}
    left = {}
    for name, layer in _layers(model, model_config):
        try:
            if for_all:
                raise LeftToVllm(for_all)
            if layer not in language and not isinstance(layer, ParallelLMHead):
                raise LeftToVllm("it is outside the language model")
            if not is_hopper() and not (
                isinstance(layer, linear.LinearBase) and format_of(layer).packed
            ):
                raise LeftToVllm("on this GPU, only linear layers with packed weights gain")
            if isinstance(layer, RoutedExperts):
                if has_own_kernels:
                    raise LeftToVllm("the model has kernels of its own")
                taken[layer] = Experts(layer, settings)
                continue
            _check_linear(name, layer, model_config)
            if has_own_kernels and format_of(layer).is_quantised:
                raise LeftToVllm("the model has kernels of its own")
            taken[layer] = Linear(layer, settings)
            # With this, vLLM would quantise the layer's input for the kernel that it had chosen.
            vars(layer).pop("_input_quant_key", None)
        except LeftToVllm as reason:
            left[name] = str(reason)
    return taken, left


def _choose_others(
    model: Any, model_config: Any, config: Any, left: dict[str, str]
) -> dict[Any, Any]:
    """How each attention, rotary embedding and norm that is taken will be computed."""
    if why_nothing_is_taken(config) or not is_hopper() or _has_own_kernels(model):
        return {}
    language = set(_language_model(model).modules())
    modules = {name: module for name, module in model.named_modules() if module in language}
    others: dict[Any, Any] = {}
    for name, module in modules.items():
        if isinstance(module, Attention):
            try:
                others[module] = _attention.Attention(module, model_config.dtype)
            except LeftToVllm as reason:
                left[name] = str(reason)
    for module in modules.values():
        attention = others.get(module._modules.get("attn"))
        if attention and _rotary.is_like_llama(module):
            others[module] = _rotary.Rotary(module, attention)
        elif _norm.is_of_hidden_states(module, model_config):
            others[module] = _norm.Norm(module)
    return others


def _fuses_norms(config: Any, taken: dict[Any, Any]) -> bool:
    """Whether vLLM would fuse its own norms with a collective or with its FP8 quantiser."""
    passes = config.compilation_config.pass_config
    quantises = any(getattr(work, "scaling", None) in ("row", "tensor") for work in taken.values())
    return bool(config.compilation_config.mode) and bool(passes.fuse_allreduce_rms or quantises)


class _Fence(torch.nn.Module):
    """vLLM calls this after every load and reload. From then on, the weights are constant."""

    def process_weights_after_loading(self) -> None:
        torch.accelerator.synchronize()


def take_over(model: Any, model_config: Any) -> None:
    """Changes the methods of a model whose weights are loaded but not yet processed."""
    start, compiles = time.perf_counter(), default_runtime().counters().compiles
    config = get_current_vllm_config()
    quantisation = getattr(model_config.hf_config, "quantization_config", None) or {}
    scale_fmt = "ue8m0" if quantisation.get("scale_fmt") == "ue8m0" else "f32"
    settings = Settings(config.scheduler_config.max_num_batched_tokens, scale_fmt)

    taken, left = _choose(model, model_config, config, settings)
    # LoRA adds to the gate and up before their activation.
    may_fuse = config.lora_config is None and not _has_own_kernels(model)
    fused = sum(fuse(module, taken, settings) for module in model.modules()) if may_fuse else 0
    others = _choose_others(model, model_config, config, left)
    if _fuses_norms(config, taken):
        others = {module: it for module, it in others.items() if not isinstance(it, _norm.Norm)}
    choices = Choices(left=left)
    for name, layer in model.named_modules():
        if work := taken.get(layer):
            choices.taken[name] = work.format.name(work.dtype)
            choices.problems[name] = work.problems
        elif other := others.get(layer):
            choices.others[name] = other.OP
            choices.problems[name] = other.problems
    problems = [problem for each in choices.problems.values() for problem in each]
    prepare(problems, torch.accelerator.current_device_index())
    for layer, each in (taken | others).items():
        each.install(layer)
    _rotary.split_graphs(config.compilation_config)
    model.add_module("tilejit_fence", _Fence())

    is_draft = model_config.runner_type == "draft" or model_config is not config.model_config
    if not is_draft:
        CHOICES.clear()
    CHOICES["draft." if is_draft else ""] = choices
    if get_tensor_model_parallel_rank() == 0:
        compiles = default_runtime().counters().compiles - compiles
        _LOG.info("%s", summary(choices, fused, compiles, time.perf_counter() - start))


def has_converted_weights(model: Any) -> bool:
    """Whether a layer that was taken may no longer hold the checkpoint's tensors."""
    methods = (module.quant_method for module in model.modules() if hasattr(module, "quant_method"))
    return any(it.tilejit.format.is_quantised for it in methods if hasattr(it, "tilejit"))
