"""Finds the quantised layers among a checkpoint's tensors, and the modules that they are for."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from torch import Tensor
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightConverter, WeightRenaming, rename_source_key

from tilejit._native import Error
from tilejit.torch._checkpoint import NAMES
from tilejit.torch._experts import are_experts

# gpt-oss's tensors are its experts' own, and have a projection's name before theirs.
_TENSOR = re.compile(r"(?P<layer>.*_proj(?=_(blocks|scales)$)|.*(?=\.))[._](?P<last>.*)")
_ONE_EXPERT = re.compile(r"(?P<experts>.*)\.(?P<matrix>\d+\.\w+)")


@dataclasses.dataclass
class Stored:
    """A quantised layer's name in the checkpoint, and its tensors, by the rest of their names."""

    name: str
    tensors: dict[str, Tensor]


Found = dict[str, dict[str, Stored]]
"""By a module's name, and then by the rest of the layer's: nothing, "3.up_proj" or "down_proj"."""


def _holds_codes(tensor: Tensor) -> bool:
    return tensor.element_size() == 1 or not tensor.is_floating_point()


class _Names:
    """Transformers renames a checkpoint's tensors as it loads them."""

    def __init__(self, model: Any) -> None:
        transforms = get_model_conversion_mapping(model)
        self._renamings = [each for each in transforms if isinstance(each, WeightRenaming)]
        self._converters = [each for each in transforms if isinstance(each, WeightConverter)]
        self._prefix = model.base_model_prefix
        self._modules = dict(model.named_modules())
        self._parameters = dict(model.named_parameters())

    def is_loaded(self, name: str) -> bool:
        """Whether a tensor of this name would become a float parameter, or a part of one."""
        renamed, _ = rename_source_key(
            name, self._renamings, self._converters, self._prefix, self._parameters
        )
        return renamed in self._parameters and self._parameters[renamed].is_floating_point()

    def place_of(self, layer: str) -> tuple[str, str] | None:
        """The two keys of `Found`."""
        renamed = rename_source_key(f"{layer}.weight", self._renamings, [])[0]
        bare = renamed.removesuffix(".weight")
        for name in (bare, f"{self._prefix}.{bare}", bare.removeprefix(f"{self._prefix}."), layer):
            weight = getattr(self._modules.get(name), "weight", None)
            if weight is not None and weight.dim() == 2:
                return name, ""
            one = _ONE_EXPERT.fullmatch(name)
            experts, matrix = one.groups() if one else name.rpartition(".")[::2]
            if experts in self._modules and are_experts(self._modules[experts]):
                return experts, matrix
        return None


def find_quantised(model: Any, tensors: Mapping[str, Tensor]) -> Found:
    """Goes by the tensors, since lists of modules in configs are often wrong.

    Layers that the model does not have, such as those for multi-token prediction, are left out.
    """
    layers: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for name, tensor in tensors.items():
        if parts := _TENSOR.fullmatch(name):
            layers[parts["layer"]][parts["last"]] = tensor
    names, found = _Names(model), defaultdict[str, dict[str, Stored]](dict)
    for layer, own in layers.items():
        coded = [last for last, tensor in own.items() if _holds_codes(tensor)]
        has_codes = any(last in NAMES["codes"] for last in coded)
        if has_codes and (place := names.place_of(layer)):
            found[place[0]][place[1]] = Stored(layer, own)
            continue
        # Transformers would take the codes for weights, or draw weights at random.
        for last in ["weight"] if has_codes else coded:
            if names.is_loaded(f"{layer}.{last}"):
                raise Error(
                    f"from_pretrained: {layer}.{coded[0]} is quantised, but is not the weight of a "
                    "linear layer or of one expert, as Transformers builds this model"
                )
    return dict(found)
