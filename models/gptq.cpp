// GPTQ and AWQ, which share most of their keys.

#include <llvm/ADT/StringRef.h>

#include "models/methods.hpp"
#include "models/weights.hpp"

namespace tilejit::model {
namespace {

Checkpoint gptq_checkpoint(const Config& quantisation) {
  if (quantisation.word("pack_dtype", "int32") != "int32")
    quantisation.reject("pack_dtype", "int32");
  if (quantisation.flag("is_marlin_format")) quantisation.reject("is_marlin_format", "false");
  const std::string_view key =
      quantisation.has("checkpoint_format") ? "checkpoint_format" : "format";
  const std::string name = quantisation.word(key, "gptq");
  if (name == "gptq") return Checkpoint::gptq;
  if (name == "gptq_v2") return Checkpoint::gptq_v2;
  quantisation.reject(key, "gptq or gptq_v2");
}

/// `rule` is a rule of `dynamic`, whose keys replace those of the config, or else the config.
Quantisation gptq_format(const Config& quantisation, const Config& rule) {
  const auto with = [&](std::string_view key) { return rule.has(key) ? rule : quantisation; };
  if (with("desc_act").flag("desc_act"))
    with("desc_act").reject("desc_act", "false; act-order is not supported");
  const NumberType element = integers_in(with("bits"), "bits");
  const int group = group_size_in(with("group_size"));
  return {.weights = integer_weights(element, group, !with("sym").flag("sym", true)),
          .checkpoint = gptq_checkpoint(quantisation)};
}

void add_dynamic_rules(Scheme& scheme, const Config& quantisation) {
  for (const auto& [key, rule] : quantisation.object("dynamic").objects()) {
    llvm::StringRef regex = key;
    const bool is_exclusion = regex.consume_front("-:");
    if (!is_exclusion) regex.consume_front("+:");
    scheme.groups.push_back(
        {is_exclusion ? Quantisation{} : gptq_format(quantisation, rule),
         ModuleList({"re:" + regex.str()}, "dynamic", ListRule::classes, *scheme.budget)});
  }
}

}  // namespace

Scheme read_gptq(const Config& quantisation) {
  Scheme scheme = {.groups = {{gptq_format(quantisation, quantisation)}},
                   .covers_head_and_routers = quantisation.flag("lm_head")};
  if (quantisation.has("dynamic")) add_dynamic_rules(scheme, quantisation);
  constexpr std::string_view kListed = "modules_in_block_to_quantize";
  if (std::vector<std::string> listed = quantisation.nested_texts(kListed); !listed.empty()) {
    listed.emplace_back("lm_head");
    scheme.inclusions.emplace(listed, kListed, ListRule::ends_or_regexes, *scheme.budget);
  }
  return scheme;
}

Scheme read_awq(const Config& quantisation) {
  quantisation.integer("bits", kInt4.bits, kInt4.bits);
  for (const std::string_view key : {"version", "format", "checkpoint_format"}) {
    if (quantisation.word(key, "gemm") != "gemm") quantisation.reject(key, "gemm");
  }
  if (quantisation.word("backend", "autoawq") == "llm-awq")
    quantisation.reject("backend", "autoawq");
  if (quantisation.flag("desc_act"))
    quantisation.reject("desc_act", "false; act-order is not supported");
  const Format* weights =
      integer_weights(kInt4, group_size_in(quantisation), quantisation.flag("zero_point", true));
  Scheme scheme = {.groups = {{{.weights = weights, .checkpoint = Checkpoint::awq}}}};
  // vLLM also looks for this list's entries inside a name.
  scheme.exclude(quantisation, "modules_to_not_convert", ListRule::names);
  return scheme;
}

}  // namespace tilejit::model
