"""The quantiser through which Transformers leaves a checkpoint's quantised layers to tilejit.

It has a name of its own, so Transformers' other ways to load the same formats are not changed.
"""

import re
from collections.abc import Mapping
from typing import Any

import torch
from safetensors.torch import load_file
from transformers.integrations.accelerate import get_device
from transformers.quantizers.auto import register_quantization_config, register_quantizer
from transformers.quantizers.base import HfQuantizer
from transformers.utils.quantization_config import QuantizationConfigMixin

from tilejit._native import Error
from tilejit.torch._loading._finding import find_quantised
from tilejit.torch._loading._packing import Packing
from tilejit.torch._loading._swapping import swap_modules
from tilejit.torch._warm import LOADING

METHOD = "tilejit"

_CACHE_SCALES = r"\.[qkv]_scale$"


@register_quantization_config(METHOD)
class Config(QuantizationConfigMixin):
    """`stored` is the checkpoint's own `quantization_config`."""

    def __init__(self, stored: Mapping[str, Any], quant_method: Any = METHOD) -> None:
        self.stored, self.quant_method = stored, quant_method


@register_quantizer(METHOD)
class Quantizer(HfQuantizer):
    """Transformers loads the rest of the model, and places all of it."""

    quantization_config: Config

    requires_calibration = True
    is_compileable = True
    is_trainable = True
    """Adapters are, since a packed layer passes a gradient on to its input."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._names: list[str] = []
        self._packings: list[Packing] = []

    def is_serializable(self) -> bool:
        return False

    def validate_environment(self, device_map: object = None, **_: object) -> None:
        """Transformers calls this again once it has worked out a map such as "auto"."""
        if not isinstance(device_map, dict):
            return
        has_gpu = not set(map(str, device_map.values())) <= {"cpu", "disk"}
        for name in self._names:
            device = str(get_device(device_map, f"{name}."))
            if device == "disk" or (device == "cpu" and has_gpu):
                raise Error(f"from_pretrained: {name} is quantised, so it cannot be offloaded")

    def _process_model_before_weight_loading(self, model: Any, **loading: Any) -> None:
        tensors: dict[str, torch.Tensor] = {}
        for file in loading["checkpoint_files"]:
            if not str(file).endswith(".safetensors"):
                raise Error(f"from_pretrained: {file} is quantised, so it must be safetensors")
            tensors |= load_file(file)  # This maps the file, and reads none of it.
        found = find_quantised(model, tensors)
        if not found:
            raise Error("from_pretrained: the config is of a quantised model, but no layer is")
        self._names = list(found)
        self.validate_environment(loading["device_map"])
        self._packings = swap_modules(model, found, self.quantization_config.stored)

        for name in found:
            model.all_tied_weights_keys.pop(f"{name}.weight", None)
        ours = {re.sub(r"\d+", r"\\d+", re.escape(f"{name}.")) for name in found}
        ours |= {it.removeprefix(re.escape(f"{model.base_model_prefix}.")) for it in ours}
        ignored = model._keys_to_ignore_on_load_unexpected or ()
        model._keys_to_ignore_on_load_unexpected = {*ignored, *ours, _CACHE_SCALES}

    def _process_model_after_weight_loading(self, model: Any, **_: object) -> None:
        packings, self._packings = self._packings, []  # They keep the files open.
        problems = {(it["op"], it["format"]): it for each in packings for it in each.problems()}
        setattr(model, LOADING, list(problems.values()))
        for packing in packings:
            packing.run()
