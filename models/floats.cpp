// The methods whose name alone gives the type of the weights.

#include "models/methods.hpp"
#include "models/weights.hpp"

namespace tilejit::model {

Scheme read_fp8(const Config& quantisation) {
  if (quantisation.has("fmt") && quantisation.dtype("fmt") != DType::e4m3)
    quantisation.reject("fmt", "e4m3");
  const std::string inputs = quantisation.word("activation_scheme", "dynamic");
  const bool has_blocks = quantisation.has("weight_block_size");
  if (inputs != "dynamic" && (has_blocks || inputs != "static")) {
    quantisation.reject("activation_scheme",
                        "dynamic, or static for weights that are not in blocks");
  }
  const Format* weights = has_blocks ? fp8_block_weights(quantisation, "weight_block_size")
                                     : fp8_weights(Scaling::tensor);
  return {.groups = {{{weights, inputs == "static"}}}};
}

Scheme read_fbgemm_fp8(const Config& /*quantisation*/) {
  return {.groups = {{{fp8_weights(Scaling::row)}}}};
}

Scheme read_mxfp4(const Config& /*quantisation*/) {
  Scheme scheme = {.groups = {{{.weights = mxfp4_weights(), .checkpoint = Checkpoint::gpt_oss}}}};
  scheme.inclusions.emplace(std::vector<std::string>{"*.experts.*"}, "quant_method",
                            ListRule::classes, *scheme.budget);
  return scheme;
}

}  // namespace tilejit::model
