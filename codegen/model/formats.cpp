#include "codegen/model/formats.hpp"

#include <algorithm>
#include <array>

#include "codegen/refuse.hpp"

namespace tilejit::model {
namespace {

std::optional<DType> stated_dtype(const Config& config) {
  std::optional<DType> stated;
  for (const std::string_view key : {"dtype", "torch_dtype"}) {
    if (!config.has(key)) continue;
    const DType dtype = config.dtype(key);
    if (dtype != DType::bf16 && dtype != DType::f16) {
      config.reject(key, "bfloat16 or float16; set it to the one that the model is served in");
    }
    if (stated && dtype != *stated) config.reject(key, "the same as dtype");
    stated = dtype;
  }
  return stated;
}

/// Whether a module's name, or a pattern of names, is of something that is plain in any case.
bool is_never_quantised(std::string_view module) {
  constexpr std::array kParts = {"lm_head", "embed_tokens", "norm", "visual", "router"};
  if (module.ends_with('$')) module.remove_suffix(1);
  return module == "gate" || module.ends_with(".gate") || module.ends_with("_gate") ||
         std::ranges::any_of(kParts, [&](std::string_view part) {
           return module.find(part) != std::string_view::npos;
         });
}

void check_exclusions(const Config& quantisation) {
  for (const std::string_view key : {"ignore", "ignored_layers", "modules_to_not_convert"}) {
    for (const std::string& module : quantisation.texts(key)) {
      if (is_never_quantised(module)) continue;
      refuse(
          "quantization_config: {} lists {}, but a model with only some projections quantised is "
          "not covered; list its problems in a manifest",
          key, quote(module));
    }
  }
}

Weights block_weights(const Config& config, std::string_view key) {
  if (config.integers(key) != std::vector{kScaleBlock, kScaleBlock}) {
    config.reject(key, "[128, 128]");
  }
  return Weights::fp8_block;
}

Config fp8_operand(const Config& group, std::string_view key) {
  Config operand = group.object(key);
  if (operand.word("type") != "float") operand.reject("type", "float; only FP8 is covered");
  operand.integer("num_bits", 8, 8);
  return operand;
}

Weights compressed_weights(const Config& weights) {
  const std::string strategy = weights.word("strategy");
  if (strategy == "tensor") return Weights::fp8_tensor;
  if (strategy == "channel") return Weights::fp8_channel;
  if (strategy == "block") return block_weights(weights, "block_structure");
  weights.reject("strategy", "tensor, channel or block");
}

Format with_compressed_inputs(Weights weights, const Config& inputs) {
  const std::string strategy = inputs.word("strategy");
  if (weights == Weights::fp8_block) {
    if (strategy != "group") inputs.reject("strategy", "group, as the weights are in blocks");
    inputs.integer("group_size", kScaleBlock, kScaleBlock);
  } else if (strategy != "tensor" && strategy != "token") {
    inputs.reject("strategy", "tensor or token, as the weights are not in blocks");
  }
  return {weights, strategy == "tensor"};
}

Format compressed_tensors_format(const Config& quantisation) {
  const Config groups = quantisation.object("config_groups");
  const std::vector<std::string> names = groups.keys();
  if (names.size() != 1) quantisation.reject("config_groups", "one group for the whole model");
  if (quantisation.has("sparsity_config")) {
    const Config sparsity = quantisation.object("sparsity_config");
    if (sparsity.word("format", "dense") != "dense") sparsity.reject("format", "dense");
  }
  const Config group = groups.object(names.front());
  const Config weights = fp8_operand(group, "weights");
  if (!group.has("input_activations")) {
    refuse("quantization_config: input_activations is not set, but weight-only FP8 is not covered");
  }
  const Config inputs = fp8_operand(group, "input_activations");
  if (group.texts("targets") != std::vector<std::string>{"Linear"}) {
    group.reject("targets", R"(["Linear"])");
  }
  return with_compressed_inputs(compressed_weights(weights), inputs);
}

Format quantised_format(const Config& quantisation) {
  const std::string method = quantisation.word("quant_method");
  if (method == "compressed-tensors") return compressed_tensors_format(quantisation);
  if (method == "fbgemm_fp8") return {Weights::fp8_channel};
  if (method != "fp8") quantisation.reject("quant_method", "fp8, fbgemm_fp8 or compressed-tensors");
  if (quantisation.word("fmt", "e4m3") != "e4m3") quantisation.reject("fmt", "e4m3");
  const std::string scheme = quantisation.word("activation_scheme", "dynamic");
  const bool has_blocks = quantisation.has("weight_block_size");
  if (scheme != "dynamic" && (has_blocks || scheme != "static")) {
    quantisation.reject("activation_scheme",
                        "dynamic, or static for weights that are not in blocks");
  }
  return {has_blocks ? block_weights(quantisation, "weight_block_size") : Weights::fp8_tensor,
          scheme == "static"};
}

}  // namespace

DType read_dtype(const Config& text, const Config& root) {
  if (const auto dtype = stated_dtype(text)) return *dtype;
  if (const auto dtype = stated_dtype(root)) return *dtype;
  refuse(
      R"(config: neither dtype nor torch_dtype is stated; add "dtype": "bfloat16" or "float16")");
}

Format read_format(const Config& text, const Config& root) {
  for (const Config* config : {&text, &root}) {
    // Older releases of compressed-tensors write the second.
    for (const std::string_view key : {"quantization_config", "compression_config"}) {
      if (!config->has(key)) continue;
      const Config quantisation = config->object(key);
      const Format format = quantised_format(quantisation);
      check_exclusions(quantisation);
      return format;
    }
    if (config->has("quantization")) {
      config->reject("quantization", "absent; that kind of quantisation is not covered");
    }
  }
  return {};
}

}  // namespace tilejit::model
