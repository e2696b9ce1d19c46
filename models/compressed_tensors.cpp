// compressed-tensors, whose config has a group for each format.

#include <algorithm>

#include "codegen/base/refuse.hpp"
#include "models/methods.hpp"
#include "models/weights.hpp"

namespace tilejit::model {
namespace {

const Format* compressed_fp8(const Config& weights) {
  const std::string strategy = weights.word("strategy");
  if (strategy == "tensor") return fp8_weights(Scaling::tensor);
  if (strategy == "channel") return fp8_weights(Scaling::row);
  if (strategy == "block") return fp8_block_weights(weights, "block_structure");
  weights.reject("strategy", "tensor, channel or block");
}

Quantisation with_fp8_inputs(const Format* weights, const Config& inputs) {
  if (inputs.word("type") != "float") inputs.reject("type", "float, as the weights are FP8");
  inputs.integer("num_bits", kE4m3.bits, kE4m3.bits);
  const std::string strategy = inputs.word("strategy");
  if (weights->has_block_scales()) {
    if (strategy != "group") inputs.reject("strategy", "group, as the weights are in blocks");
    inputs.integer("group_size", weights->block.columns, weights->block.columns);
  } else if (strategy != "tensor" && strategy != "token") {
    inputs.reject("strategy", "tensor or token, as the weights are not in blocks");
  }
  return {weights, strategy == "tensor"};
}

const Format* compressed_fp4(const Config& weights) {
  const std::string strategy = weights.word("strategy");
  if (strategy != "group" && strategy != "tensor_group")
    weights.reject("strategy", "group for MXFP4, or tensor_group for NVFP4");
  const Format* format = strategy == "group" ? mxfp4_weights() : nvfp4_weights();
  weights.integer("group_size", format->block.columns, format->block.columns);
  return format;
}

/// `stored` has the key `format`, which says how the checkpoint holds them.
Quantisation compressed_integers(const Config& weights, const Config& stored) {
  const NumberType element = integers_in(weights, "num_bits");
  const std::string strategy = weights.word("strategy");
  if (strategy != "group" && strategy != "channel") weights.reject("strategy", "group or channel");
  const Format* format =
      integer_weights(element, strategy == "group" ? group_size_in(weights) : ScaleBlock::kWhole,
                      !weights.flag("symmetric", true));
  const std::string container = stored.word("format", "pack-quantized");
  if (container == "pack-quantized" || container == "mixed-precision")
    return {.weights = format, .checkpoint = Checkpoint::compressed_tensors};
  // These hold plain signed bytes, as ModelOpt does.
  if ((container == "int-quantized" || container == "naive-quantized") && element == kInt8 &&
      !format->has_zero_points)
    return {.weights = format, .checkpoint = Checkpoint::modelopt};
  stored.reject("format", "pack-quantized, or int-quantized for symmetric 8-bit weights");
}

/// Ordering by `weight`, also called `static`, leaves nothing to do when the model runs.
void check_no_act_order(const Config& weights) {
  const std::string order = weights.is_text("actorder") ? weights.word("actorder")
                            : weights.flag("actorder")  ? "group"
                                                        : "weight";
  if (order != "weight" && order != "static")
    weights.reject("actorder", "null, weight or static; act-order is not supported");
}

/// Packed weights are multiplied by 16-bit inputs, whatever the group says of those.
Quantisation compressed_format(const Config& quantisation, const Config& group) {
  const Config weights = group.object("weights");
  check_no_act_order(weights);
  const std::string type = weights.word("type");
  if (type == "int")
    return compressed_integers(weights, group.has("format") ? group : quantisation);
  if (type != "float") weights.reject("type", "int or float");
  if (!weights.flag("symmetric", true)) weights.reject("symmetric", "true for floats");
  if (weights.one_of("num_bits", {kE2m1.bits, kE4m3.bits}) == kE2m1.bits)
    return {.weights = compressed_fp4(weights), .checkpoint = Checkpoint::compressed_tensors};
  if (!group.has("input_activations")) return {packed_like(compressed_fp8(weights))};
  return with_fp8_inputs(compressed_fp8(weights), group.object("input_activations"));
}

bool is_unknown_class(std::string_view target) {
  return !target.empty() && target.front() >= 'A' && target.front() <= 'Z' && target != "Linear";
}

}  // namespace

Scheme read_compressed_tensors(const Config& quantisation) {
  constexpr size_t kMostGroups = 16;
  const Config listed = quantisation.object("config_groups");
  const std::vector<std::string> names = listed.keys();
  if (names.empty() || names.size() > kMostGroups)
    quantisation.reject("config_groups", fmt::format("1 to {} groups", kMostGroups));
  if (quantisation.has("sparsity_config")) {
    const Config sparsity = quantisation.object("sparsity_config");
    if (sparsity.word("format", "dense") != "dense") sparsity.reject("format", "dense");
  }
  Scheme scheme = {.covers_head_and_routers = true};
  for (const std::string& name : names) {
    const Config group = listed.object(name);
    const Quantisation format = compressed_format(quantisation, group);
    const std::vector<std::string> targets = group.texts("targets");
    if (targets.empty() || std::ranges::any_of(targets, is_unknown_class))
      group.reject("targets", "a list of modules' names, re: patterns or the class Linear");
    scheme.groups.push_back(
        {format, ModuleList(targets, "targets", ListRule::classes, *scheme.budget)});
  }
  return scheme;
}

}  // namespace tilejit::model
