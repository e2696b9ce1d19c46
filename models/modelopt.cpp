// NVIDIA's ModelOpt.

#include <map>

#include "models/methods.hpp"
#include "models/weights.hpp"

namespace tilejit::model {
namespace {

/// `stated` is the whole config, or one entry of its `quantized_layers`.
Quantisation modelopt_format(const Config& stated) {
  const std::string algorithm = stated.word("quant_algo");
  if (algorithm == "fp8") return {fp8_weights(Scaling::tensor), true};
  if (algorithm == "fp8_per_channel_per_token") return {fp8_weights(Scaling::row)};
  if (algorithm == "w8a16") {
    return {.weights = integer_weights(kInt8, ScaleBlock::kWhole, false),
            .checkpoint = Checkpoint::modelopt};
  }
  if (algorithm == "nvfp4" || algorithm == "w4a16_nvfp4") {
    const int group = nvfp4_weights()->block.columns;
    stated.integer("group_size", group, group, group);
    return {.weights = nvfp4_weights(), .checkpoint = Checkpoint::modelopt};
  }
  stated.reject("quant_algo",
                "FP8, FP8_PER_CHANNEL_PER_TOKEN, NVFP4, W4A16_NVFP4 or W8A16, or MIXED_PRECISION "
                "with one of those for each of quantized_layers");
}

/// A name in `quantized_layers` stands for a module and all those inside it.
void add_mixed_layers(Scheme& scheme, const Config& layers) {
  std::map<Quantisation, std::vector<std::string>> by_format;
  for (const auto& [name, layer] : layers.objects())
    by_format[modelopt_format(layer)].push_back(name);
  for (const auto& [format, names] : by_format) {
    scheme.groups.push_back(
        {format, ModuleList(names, "quantized_layers", ListRule::ends_or_regexes, *scheme.budget)});
  }
}

}  // namespace

Scheme read_modelopt(const Config& quantisation) {
  Scheme scheme = {.covers_head_and_routers = true, .may_keep_head = true};
  if (quantisation.is_null("quant_algo")) return scheme;  // Only the KV cache is quantised.
  if (quantisation.word("quant_algo") == "mixed_precision") {
    add_mixed_layers(scheme, quantisation.object("quantized_layers"));
  } else {
    scheme.groups.push_back({modelopt_format(quantisation)});
  }
  scheme.exclude(quantisation, "exclude_modules", ListRule::classes);
  return scheme;
}

}  // namespace tilejit::model
