#include "models/layers.hpp"

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/refuse.hpp"
#include "models/attention.hpp"
#include "models/feed_forward.hpp"
#include "models/formats.hpp"
#include "models/open_layers.hpp"
#include "models/tower.hpp"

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

/// A config, with its language model's section and its quantisation.
struct Source {
  Config root;
  Config text;
  Scheme scheme;
};

/// The section of an unknown model that has its language model, or else the whole.
Config likely_text_of(const Config& root) {
  for (const char* key : {"thinker_config", "text_config", "llm_config", "language_config"}) {
    if (root.is_object(key)) return likely_text_of(root.object(key));
  }
  return root;
}

void add_family(Model& model, const Family& family, const Source& source, int tp) {
  const auto& [root, text, scheme] = source;
  Rank rank = {text, family, scheme, tp, model.layout == ModelLayout::engine};
  add_attention(rank);
  add_feed_forward(rank);
  add_head(rank, scheme.covers_head_and_routers &&
                     (text.flag("tie_word_embeddings") || root.flag("tie_word_embeddings")));
  const Tower tower = root.has("vision_config") ? family.tower : Tower::none;
  if (tower == Tower::qwen3) add_qwen3_tower(rank, root.object("vision_config"));
  model.layers = std::move(rank.layers);
  model.moe_layers = std::move(rank.moe_layers);
  model.head_size = rank.head_size;
  model.notes = std::move(rank.notes);

  if (tower == Tower::unknown)
    add_open_layers(model, sections_of(root.object("vision_config")), scheme.formats(),
                    "its vision tower");
  // Transformers leaves the draft layers out.
  if (rank.is_merged && text.is_positive("num_nextn_predict_layers"))
    add_open_layers(model, {text}, scheme.formats(), "its multi-token prediction");
}

}  // namespace

ModelLayout layout_named(std::string_view name) {
  if (name == "engine") return ModelLayout::engine;
  if (name == "transformers") return ModelLayout::transformers;
  refuse("layout is {}, but must be engine or transformers", quote(name));
}

Model read_model(std::string_view text, const ModelOptions& options,
                 std::optional<std::string_view> hf_quant_config) {
  const auto& [tp, max_tokens, layout, weight_only, dtype] = options;
  if (tp < 1) refuse("tp is {}, but must be at least 1", tp);
  if (layout == ModelLayout::transformers && tp > 1)
    refuse("tp is {}, but must be 1 for the transformers layout", tp);
  if (dtype && dtype != DType::bf16 && dtype != DType::f16)
    refuse("dtype is {}, but must be bf16 or f16", name_of(*dtype));
  const Config root = Config::parse(text);
  const std::optional<Family> family = family_of(root);
  const Config language = !family                        ? likely_text_of(root)
                          : family->tower != Tower::none ? root.object("text_config")
                                                         : root;
  const auto as_served = [&](Scheme scheme) {
    if (options.weight_only || options.layout == ModelLayout::transformers)
      make_weight_only(scheme);
    return scheme;
  };
  const Source source = {
      root, language,
      as_served(hf_quant_config ? scheme_of(Config::parse(*hf_quant_config, "hf_quant_config.json"))
                                : read_scheme(language, root))};
  Model model = {
      .dtype = dtype ? *dtype : read_dtype(language, root, family ? family->dtype : std::nullopt),
      .layout = layout};
  if (family) {
    add_family(model, *family, source, tp);
    return model;
  }
  // The layers that ModelOpt left alone may be in the format that the config itself states.
  Quantisations formats = source.scheme.formats();
  if (hf_quant_config) formats.merge(as_served(read_scheme(language, root)).formats());
  add_open_layers(model, sections_of(root), formats, quote(name_of_model(root)));
  return model;
}

}  // namespace tilejit::model
