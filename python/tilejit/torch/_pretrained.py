"""Loads a Hugging Face model, quantised or not, into tilejit's layers."""

import json
import pathlib
from typing import Any

import torch

from tilejit._native import Error
from tilejit._problems import Path
from tilejit.torch._accelerate import accelerate
from tilejit.torch._checks import DTYPES

_OF_THE_HUB = ("cache_dir", "local_files_only", "revision", "subfolder", "token")
"""The keywords that say where a model's files are."""


def _take_quantisation(config: Any, name: Path, hub: dict[str, Any]) -> Any:
    """Removes it from the config. As for `warm --model`, ModelOpt's own file comes first."""
    from transformers.utils.hub import cached_file

    file = cached_file(
        name,
        "hf_quant_config.json",
        _raise_exceptions_for_missing_entries=False,
        _raise_exceptions_for_connection_errors=False,
        **hub,
    )
    stated = [json.loads(pathlib.Path(file).read_text())] if file else []
    for each in (config.get_text_config(), config):
        stated += [
            vars(each).pop(key, None) for key in ("quantization_config", "compression_config")
        ]
    return next(filter(None, stated), None)


def _class_of(config: Any) -> Any:
    import transformers

    stated = config.architectures or []
    if not stated or not hasattr(transformers, stated[0]):
        raise Error(
            f"from_pretrained: the config's architectures are {stated}, which Transformers does "
            "not have; give a model_class, such as AutoModelForCausalLM"
        )
    return getattr(transformers, stated[0])


def _dtype_of(dtype: object, config: Any) -> Any:
    if dtype == "auto":
        stated = config.dtype or config.get_text_config().dtype
        return stated if stated in DTYPES else torch.bfloat16
    chosen = getattr(torch, dtype, None) if isinstance(dtype, str) else dtype
    if chosen not in DTYPES:
        raise Error(f"from_pretrained: dtype is {dtype}, but must be bfloat16 or float16")
    return chosen


def from_pretrained(
    name: Path,
    *,
    model_class: Any = None,
    dtype: object = "auto",
    device_map: object = "cuda",
    strict: bool = False,
    **keywords: Any,
) -> Any:
    """Loads a model from a folder or from the Hub, packs its quantised layers, and accelerates it.

    `model_class` is by default the one that the config names, and `dtype` is the config's if that
    is f16, and otherwise bf16. Other keywords go to Transformers' `from_pretrained`.
    """
    from transformers import AutoConfig

    from tilejit.torch._loading._quantizer import METHOD

    if refused := keywords.keys() & {"config", "quantization_config", "output_loading_info"}:
        raise Error(f"from_pretrained: it does not take {' or '.join(sorted(refused))}")
    dtype = keywords.pop("torch_dtype", dtype)
    hub = {key: keywords.pop(key) for key in _OF_THE_HUB if key in keywords}
    trust = {key: keywords.pop(key) for key in ["trust_remote_code"] if key in keywords}
    config, keywords = AutoConfig.from_pretrained(
        name, return_unused_kwargs=True, **hub, **trust, **keywords
    )
    dtype = _dtype_of(dtype, config)
    if stored := _take_quantisation(config, name, hub):
        config.quantization_config = {"quant_method": METHOD, "stored": stored}
    keywords.setdefault("use_kernels", False)  # The Hub's would replace modules that tilejit takes.
    model = (model_class or _class_of(config)).from_pretrained(
        name, config=config, dtype=dtype, device_map=device_map, **hub, **trust, **keywords
    )
    return accelerate(model, strict=strict, merge_qkv=True)
