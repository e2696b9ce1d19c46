"""compressed-tensors, with scales from the least and greatest values that each one covers."""

import torch
from compressed_tensors.compressors import ModelCompressor
from compressed_tensors.quantization import (
    QuantizationArgs,
    QuantizationConfig,
    apply_quantization_config,
    preset_name_to_scheme,
)
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from transformers import AutoModelForCausalLM

from . import read_config, read_tensors, save, texts


def linears_of(tensors):
    """A module for each matrix, under its name. Transformers would stack the experts."""
    root = torch.nn.Module()
    for name, weight in tensors.items():
        if weight.dim() == 2 and "embed_tokens" not in name:
            *path, last, _ = name.split(".")
            parent = root
            for part in path:
                if not hasattr(parent, part):
                    parent.add_module(part, torch.nn.Module())
                parent = getattr(parent, part)
            linear = torch.nn.Linear(*reversed(weight.shape), bias=False, device="meta")
            linear.weight = torch.nn.Parameter(weight)
            parent.add_module(last, linear)
    return root


def set_weight_scales(linear, arguments):
    n, k = linear.weight.shape
    rows, columns = {
        "tensor": (n, k),
        "channel": (1, k),
        "block": arguments.block_structure,
    }.get(arguments.strategy, (1, arguments.group_size))
    padded = torch.nn.functional.pad(linear.weight, (0, 0, 0, -n % rows))
    blocks = padded.unflatten(1, (-1, columns)).unflatten(0, (-1, rows))
    low, high = blocks.amin((1, 3)), blocks.amax((1, 3))
    overall = None
    if hasattr(linear, "weight_global_scale"):
        overall = linear.weight_global_scale.copy_(generate_gparam(low.min(), high.max()))
    scale, zero_point = calculate_qparams(low, high, arguments, overall)
    linear.weight_scale.copy_(scale.view_as(linear.weight_scale))
    if hasattr(linear, "weight_zero_point"):
        linear.weight_zero_point.copy_(zero_point.view_as(linear.weight_zero_point))


def set_input_scales(source, linears, arguments):
    def observe(module, inputs):
        linear = linears[names[module]]
        scale, zero_point = calculate_qparams(*inputs[0].aminmax(), arguments)
        linear.input_scale.copy_(scale)
        linear.input_zero_point.copy_(zero_point)

    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    names = {model.get_submodule(name): name for name in linears}
    for module in names:
        module.register_forward_pre_hook(observe)
    model.model(torch.tensor([[token for text in texts() for token in text]]))


def quantize(source, stored, preset, target="Linear", **changes):
    """`changes` are to the preset's arguments for weights."""
    scheme = preset_name_to_scheme(preset, [target])
    scheme.weights = QuantizationArgs(**scheme.weights.model_dump() | changes)
    original = read_tensors(source)
    embeddings = original["model.embed_tokens.weight"]
    model = linears_of({"lm_head.weight": embeddings} | original)  # A tied head is not stored.
    ignore = ["lm_head", "re:.*mlp.gate$"]
    apply_quantization_config(
        model, QuantizationConfig(config_groups={"group_0": scheme}, ignore=ignore)
    )
    linears = {name: each for name, each in model.named_modules() if hasattr(each, "weight_scale")}
    for linear in linears.values():
        set_weight_scales(linear, scheme.weights)
    if scheme.input_activations and not scheme.input_activations.dynamic:
        set_input_scales(source, linears, scheme.input_activations)

    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    tensors = dict(original)
    for name, linear in linears.items():
        del tensors[f"{name}.weight"]
        tensors |= linear.state_dict(prefix=f"{name}.")
    save(stored, read_config(source), tensors)
    compressor.update_config(stored)

    compressor.decompress_model(model)
    return original | {f"{name}.weight": linear.weight.data for name, linear in linears.items()}
