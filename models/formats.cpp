#include "models/formats.hpp"

#include <algorithm>
#include <array>

#include "codegen/base/refuse.hpp"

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

/// Whether a module's name, or a pattern of names, refers to a module that tilejit treats as
/// unquantised in every checkpoint.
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

const Format* fp8_weights(Scaling scaling) {
  return &format_of(Format::weights, DType::e4m3, scaling);
}

const Format* block_weights(const Config& config, std::string_view key) {
  const Format* format = fp8_weights(Scaling::block);
  const auto [rows, columns] = format->block;
  if (config.integers(key) != std::vector<int64_t>{rows, columns})
    config.reject(key, fmt::format("[{}, {}]", rows, columns));
  return format;
}

Config fp8_operand(const Config& group, std::string_view key) {
  Config operand = group.object(key);
  if (operand.word("type") != "float") operand.reject("type", "float; only FP8 is covered");
  operand.integer("num_bits", 8, 8);
  return operand;
}

const Format* compressed_weights(const Config& weights) {
  const std::string strategy = weights.word("strategy");
  if (strategy == "tensor") return fp8_weights(Scaling::tensor);
  if (strategy == "channel") return fp8_weights(Scaling::row);
  if (strategy == "block") return block_weights(weights, "block_structure");
  weights.reject("strategy", "tensor, channel or block");
}

Quantisation with_compressed_inputs(const Format* weights, const Config& inputs) {
  const std::string strategy = inputs.word("strategy");
  if (weights->has_block_scales()) {
    if (strategy != "group") inputs.reject("strategy", "group, as the weights are in blocks");
    inputs.integer("group_size", weights->block.columns, weights->block.columns);
  } else if (strategy != "tensor" && strategy != "token") {
    inputs.reject("strategy", "tensor or token, as the weights are not in blocks");
  }
  return {weights, strategy == "tensor"};
}

Quantisation compressed_tensors_format(const Config& quantisation) {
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

Quantisation quantised_format(const Config& quantisation) {
  const std::string method = quantisation.word("quant_method");
  if (method == "compressed-tensors") return compressed_tensors_format(quantisation);
  if (method == "fbgemm_fp8") return {fp8_weights(Scaling::row)};
  if (method != "fp8") quantisation.reject("quant_method", "fp8, fbgemm_fp8 or compressed-tensors");
  if (quantisation.word("fmt", "e4m3") != "e4m3") quantisation.reject("fmt", "e4m3");
  const std::string scheme = quantisation.word("activation_scheme", "dynamic");
  const bool has_blocks = quantisation.has("weight_block_size");
  if (scheme != "dynamic" && (has_blocks || scheme != "static")) {
    quantisation.reject("activation_scheme",
                        "dynamic, or static for weights that are not in blocks");
  }
  return {
      has_blocks ? block_weights(quantisation, "weight_block_size") : fp8_weights(Scaling::tensor),
      scheme == "static"};
}

}  // namespace

DType read_dtype(const Config& text, const Config& root) {
  if (const auto dtype = stated_dtype(text)) return *dtype;
  if (const auto dtype = stated_dtype(root)) return *dtype;
  refuse(
      R"(config: neither dtype nor torch_dtype is stated; add "dtype": "bfloat16" or "float16")");
}

Quantisation read_quantisation(const Config& text, const Config& root) {
  for (const Config* config : {&text, &root}) {
    // Older releases of compressed-tensors write the second.
    for (const std::string_view key : {"quantization_config", "compression_config"}) {
      if (!config->has(key)) continue;
      const Config quantisation = config->object(key);
      const Quantisation format = quantised_format(quantisation);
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
