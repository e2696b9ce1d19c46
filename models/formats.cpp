#include "models/formats.hpp"

#include <algorithm>
#include <array>
#include <span>

#include <fmt/ranges.h>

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

using Groups = std::vector<Scheme::Group>;

bool is_unknown_class(std::string_view target) {
  return !target.empty() && target.front() >= 'A' && target.front() <= 'Z' && target != "Linear";
}

Scheme::Group compressed_group(const Config& group, MatchBudget& budget) {
  const Config weights = fp8_operand(group, "weights");
  if (!group.has("input_activations")) {
    refuse("quantization_config: input_activations is not set, but weight-only FP8 is not covered");
  }
  const Config inputs = fp8_operand(group, "input_activations");
  const std::vector<std::string> targets = group.texts("targets");
  if (targets.empty() || std::ranges::any_of(targets, is_unknown_class))
    group.reject("targets", "a list of modules' names, re: patterns or the class Linear");
  return {with_compressed_inputs(compressed_weights(weights), inputs),
          ModuleList(group, "targets", ListRule::classes, budget)};
}

Groups compressed_tensors_groups(const Config& quantisation, MatchBudget& budget) {
  constexpr size_t kMostGroups = 16;
  const Config listed = quantisation.object("config_groups");
  const std::vector<std::string> names = listed.keys();
  if (names.empty() || names.size() > kMostGroups)
    quantisation.reject("config_groups", fmt::format("1 to {} groups", kMostGroups));
  if (quantisation.has("sparsity_config")) {
    const Config sparsity = quantisation.object("sparsity_config");
    if (sparsity.word("format", "dense") != "dense") sparsity.reject("format", "dense");
  }
  Groups groups;
  for (const std::string& name : names)
    groups.push_back(compressed_group(listed.object(name), budget));
  return groups;
}

Groups fbgemm_groups(const Config& /*quantisation*/, MatchBudget& /*budget*/) {
  return {{{fp8_weights(Scaling::row)}}};
}

Groups fp8_groups(const Config& quantisation, MatchBudget& /*budget*/) {
  if (quantisation.has("fmt") && quantisation.dtype("fmt") != DType::e4m3)
    quantisation.reject("fmt", "e4m3");
  const std::string scheme = quantisation.word("activation_scheme", "dynamic");
  const bool has_blocks = quantisation.has("weight_block_size");
  if (scheme != "dynamic" && (has_blocks || scheme != "static")) {
    quantisation.reject("activation_scheme",
                        "dynamic, or static for weights that are not in blocks");
  }
  const Format* weights =
      has_blocks ? block_weights(quantisation, "weight_block_size") : fp8_weights(Scaling::tensor);
  return {{{weights, scheme == "static"}}};
}

/// A key that lists the modules that are left unquantised, and how its entries are read.
struct ExclusionKey {
  std::string_view key;
  ListRule rule;
};

constexpr std::array kFp8Exclusions = {
    ExclusionKey{"ignore", ListRule::classes},
    ExclusionKey{"ignored_layers", ListRule::names},
    ExclusionKey{"modules_to_not_convert", ListRule::ends_or_regexes},
};

/// One value of `quant_method`.
struct Method {
  std::string_view name;
  Groups (*read_groups)(const Config& quantisation, MatchBudget& budget);
  std::span<const ExclusionKey> exclusions;
  bool covers_head_and_routers = false;
};

constexpr std::array kMethods = {
    Method{"fp8", fp8_groups, kFp8Exclusions},
    Method{"fbgemm_fp8", fbgemm_groups, kFp8Exclusions},
    Method{"compressed-tensors", compressed_tensors_groups, kFp8Exclusions, true},
};

const Method& method_of(const Config& quantisation) {
  const std::string name = quantisation.word("quant_method");
  std::vector<std::string_view> known;
  for (const Method& method : kMethods) {
    if (method.name == name) return method;
    known.push_back(method.name);
  }
  quantisation.reject("quant_method", fmt::format("one of {}", fmt::join(known, ", ")));
}

ScaleFormat scale_format_of(const Config& quantisation) {
  const std::string name = quantisation.word("scale_fmt", "float");
  if (name == "ue8m0") return ScaleFormat::ue8m0;
  if (name == "float" || name == "float32" || name == "fp32" || name == "f32")
    return ScaleFormat::f32;
  quantisation.reject("scale_fmt", "ue8m0 or float");
}

Scheme scheme_of(const Config& quantisation) {
  const Method& method = method_of(quantisation);
  Scheme scheme = {.covers_head_and_routers = method.covers_head_and_routers};
  scheme.groups = method.read_groups(quantisation, *scheme.budget);
  for (Scheme::Group& group : scheme.groups) group.format.scale_fmt = scale_format_of(quantisation);
  for (const auto& [key, rule] : method.exclusions)
    scheme.exclusions.emplace_back(quantisation, key, rule, *scheme.budget);
  return scheme;
}

}  // namespace

DType read_dtype(const Config& text, const Config& root) {
  if (const auto dtype = stated_dtype(text)) return *dtype;
  if (const auto dtype = stated_dtype(root)) return *dtype;
  refuse(
      R"(config: neither dtype nor torch_dtype is stated; add "dtype": "bfloat16" or "float16")");
}

Scheme read_scheme(const Config& text, const Config& root) {
  for (const Config* config : {&text, &root}) {
    // Older releases of compressed-tensors write the second.
    for (const std::string_view key : {"quantization_config", "compression_config"}) {
      if (config->has(key)) return scheme_of(config->object(key));
    }
    if (config->has("quantization")) {
      config->reject("quantization", "absent; that kind of quantisation is not covered");
    }
  }
  return {};
}

}  // namespace tilejit::model
