#include "models/layers.hpp"

#include <algorithm>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/refuse.hpp"
#include "models/attention.hpp"
#include "models/formats.hpp"
#include "models/mlps.hpp"

namespace tilejit::model {
namespace {

constexpr int64_t kMaxVocabulary = 1 << 24;
constexpr int64_t kVocabularyPadding = 64;

void add_head(Rank& rank, bool is_head_tied) {
  const int64_t vocabulary = round_up(rank.config.integer("vocab_size", 1, kMaxVocabulary),
                                      rank.is_merged ? kVocabularyPadding : 1);
  // Lists name the head of a model with a vision tower in either way.
  const std::string_view head = rank.scheme.excludes("lm_head") ? "lm_head" : rank.family.head;
  rank.add({"lm_head", rank.split("the padded vocab_size", vocabulary), rank.hidden},
           rank.scheme.of_head_or_router(head, is_head_tied || rank.scheme.may_keep_head));
}

}  // namespace

ModelLayout layout_named(std::string_view name) {
  if (name == "engine") return ModelLayout::engine;
  if (name == "transformers") return ModelLayout::transformers;
  refuse("layout is {}, but must be engine or transformers", quote(name));
}

Model read_model(std::string_view text, const ModelOptions& options,
                 std::optional<std::string_view> hf_quant_config) {
  const int tp = options.tp;
  const ModelLayout layout = options.layout;
  if (tp < 1) refuse("tp is {}, but must be at least 1", tp);
  const Config root = Config::parse(text);
  const Family family = family_of(root);
  const Config config = family.has_text_config ? root.object("text_config") : root;
  Scheme scheme = hf_quant_config
                      ? scheme_of(Config::parse(*hf_quant_config, "hf_quant_config.json"))
                      : read_scheme(config, root);
  if (options.weight_only) make_weight_only(scheme);
  if (layout == ModelLayout::transformers && tp > 1)
    refuse("tp is {}, but must be 1 for the transformers layout", tp);
  if (layout == ModelLayout::transformers &&
      std::ranges::any_of(scheme.groups, &Quantisation::has_fp8_inputs, &Scheme::Group::format)) {
    refuse(
        "quantization_config is for FP8, but the transformers layout is for 16-bit inputs; ask for "
        "weight-only");
  }
  const bool is_head_tied = scheme.covers_head_and_routers && (config.flag("tie_word_embeddings") ||
                                                               root.flag("tie_word_embeddings"));
  const DType dtype = read_dtype(config, root, family.dtype);
  Rank rank = {config, family, scheme, tp, layout == ModelLayout::engine};
  add_attention(rank);
  add_mlps(rank);
  add_head(rank, is_head_tied);
  return {dtype, std::move(rank.layers), layout};
}

}  // namespace tilejit::model
