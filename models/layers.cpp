#include "models/layers.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/refuse.hpp"
#include "models/config.hpp"
#include "models/formats.hpp"

namespace tilejit::model {
namespace {

// Far past any published model, and low enough that every N and K suits a GEMM.
constexpr int64_t kMaxWidth = 1 << 20;
constexpr int64_t kMaxCount = 1 << 12;
constexpr int64_t kMaxSharedExperts = 1 << 8;
constexpr int64_t kMaxVocabulary = 1 << 24;

constexpr int64_t kVocabularyPadding = 64;

enum class Attention { llama, mistral, qwen2, qwen3, latent };
enum class FeedForward { llama, dense, mixtral, qwen3_moe, deepseek };

struct Family {
  std::string_view architecture;
  std::string_view model_type;
  Attention attention;
  FeedForward feed_forward;
  bool has_text_config = false;
};

constexpr std::array kFamilies = {
    Family{"LlamaForCausalLM", "llama", Attention::llama, FeedForward::llama},
    Family{"MistralForCausalLM", "mistral", Attention::mistral, FeedForward::dense},
    Family{"MixtralForCausalLM", "mixtral", Attention::mistral, FeedForward::mixtral},
    Family{"Qwen2ForCausalLM", "qwen2", Attention::qwen2, FeedForward::dense},
    Family{"Qwen3ForCausalLM", "qwen3", Attention::qwen3, FeedForward::dense},
    Family{"Qwen3MoeForCausalLM", "qwen3_moe", Attention::qwen3, FeedForward::qwen3_moe},
    Family{"Qwen3VLForConditionalGeneration", "qwen3_vl", Attention::qwen3, FeedForward::dense,
           true},
    Family{"Qwen3VLMoeForConditionalGeneration", "qwen3_vl_moe", Attention::qwen3,
           FeedForward::qwen3_moe, true},
    Family{"DeepseekV3ForCausalLM", "deepseek_v3", Attention::latent, FeedForward::deepseek},
};

/// The architecture decides, since one `model_type` also serves classifiers and other heads.
Family family_of(const Config& root) {
  const std::vector<std::string> architectures = root.texts("architectures");
  if (architectures.size() > 1) root.reject("architectures", "a list of one");
  const bool is_by_type = architectures.empty();
  if (is_by_type && !root.has("model_type")) {
    refuse("config: architectures and model_type are missing; give a Hugging Face config.json");
  }
  const std::string name = is_by_type ? root.word("model_type") : architectures.front();
  std::string known;
  for (const Family& family : kFamilies) {
    const std::string_view candidate = is_by_type ? family.model_type : family.architecture;
    if (name == candidate) return family;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", candidate);
  }
  refuse("{} {} is not covered; list its problems in a manifest. Covered are {}",
         is_by_type ? "model_type" : "architecture", quote(name), known);
}

Activation activation_of(const Config& config) {
  const std::string name = config.word("hidden_act", "silu");
  if (name == "silu" || name == "swish") return Activation::silu;
  if (name == "gelu") return Activation::gelu;
  if (name == "gelu_pytorch_tanh" || name == "gelu_new") return Activation::gelu_tanh;
  if (name == "relu") return Activation::relu;
  config.reject("hidden_act", "silu, swish, gelu, gelu_pytorch_tanh, gelu_new or relu");
}

/// Collects the layers of one rank.
class Rank {
 public:
  Rank(Config config, const Format* weights, int tp, ModelLayout layout)
      : config_(std::move(config)),
        weights_(weights),
        tp_(tp),
        is_merged_(layout == ModelLayout::engine),
        hidden_(width("hidden_size")) {}

  std::vector<Layer> layers(const Family& family) && {
    if (family.attention == Attention::latent) {
      add_latent_attention();
    } else {
      add_attention(family.attention);
    }
    add_feed_forward(family.feed_forward);
    const int64_t vocabulary = round_up(config_.integer("vocab_size", 1, kMaxVocabulary),
                                        is_merged_ ? kVocabularyPadding : 1);
    layers_.push_back(
        {.name = "lm_head", .n = split("the padded vocab_size", vocabulary), .k = hidden_});
    return std::move(layers_);
  }

 private:
  int64_t width(std::string_view key) const { return config_.integer(key, 1, kMaxWidth); }
  int64_t count(std::string_view key) const { return config_.integer(key, 1, kMaxCount); }

  int64_t split(std::string_view what, int64_t size) const {
    if (size % tp_ != 0) refuse("tp is {}, but must divide {}, which is {}", tp_, what, size);
    return size / tp_;
  }

  /// Checks a rank's share of a quantised weight: two ranks cannot share a block's scale.
  int64_t whole_blocks(std::string_view what, int64_t share) const {
    if (weights_ != nullptr && weights_->has_block_scales() && tp_ > 1 &&
        share % weights_->block.columns != 0) {
      refuse(
          "tp is {}, which leaves each rank {} of {}, but FP8 block scales need a multiple of {}",
          tp_, share, what, weights_->block.columns);
    }
    return share;
  }

  void add(Layer layer) {
    layer.quantised = weights_;
    layers_.push_back(std::move(layer));
  }

  /// Some families' configs must state `head_dim`, because Transformers' default for them is just
  /// the value of one particular model.
  int64_t head_dim(Attention kind, int64_t heads) const {
    if (kind == Attention::qwen3 || config_.has("head_dim")) return count("head_dim");
    if (hidden_ % heads != 0) {
      config_.reject("hidden_size", "a multiple of num_attention_heads, as head_dim is not stated");
    }
    return hidden_ / heads;
  }

  int64_t local_kv_heads(Attention kind, int64_t heads) const {
    constexpr std::string_view kKey = "num_key_value_heads";
    const bool is_one_each =
        config_.is_null(kKey) || (kind == Attention::llama && !config_.has(kKey));
    const int64_t kv_heads = is_one_each ? heads : count(kKey);
    if (heads % kv_heads != 0) {
      config_.reject(kKey, fmt::format("a divisor of num_attention_heads, which is {}", heads));
    }
    if (tp_ % kv_heads == 0) return 1;
    if (kv_heads % tp_ != 0) {
      refuse("tp is {}, but must divide or be a multiple of {}, which is {}", tp_, kKey, kv_heads);
    }
    return kv_heads / tp_;
  }

  void add_attention(Attention kind) {
    const int64_t heads = count("num_attention_heads");
    const int64_t dim = head_dim(kind, heads);
    const int64_t q = whole_blocks("the queries", split("num_attention_heads", heads) * dim);
    const int64_t kv = whole_blocks("the keys", local_kv_heads(kind, heads) * dim);
    const bool has_bias =
        (kind == Attention::llama || kind == Attention::qwen3) && config_.flag("attention_bias");
    const bool has_input_bias = has_bias || kind == Attention::qwen2;
    if (is_merged_) {
      add({"qkv_proj", q + 2 * kv, hidden_, has_input_bias});
    } else {
      add({"q_proj", q, hidden_, has_input_bias});
      add({"k_proj and v_proj", kv, hidden_, has_input_bias});
    }
    add({"o_proj", hidden_, q, has_bias});
  }

  /// The projections down to the latents are replicated on every rank. Those after them are split
  /// by head.
  void add_latent_attention() {
    const int64_t heads = split("num_attention_heads", count("num_attention_heads"));
    const int64_t nope = count("qk_nope_head_dim");
    const int64_t rope = count("qk_rope_head_dim");
    const int64_t value = count("v_head_dim");
    const int64_t kv_rank = width("kv_lora_rank");
    const int64_t q = whole_blocks("the queries", heads * (nope + rope));
    const bool has_bias = config_.flag("attention_bias");
    if (config_.is_null("q_lora_rank")) {
      add({"q_proj", q, hidden_});
      add({"kv_a_proj", kv_rank + rope, hidden_, has_bias});
    } else {
      const int64_t q_rank = width("q_lora_rank");
      if (is_merged_) {
        add({"qkv_a_proj", q_rank + kv_rank + rope, hidden_, has_bias});
      } else {
        add({"q_a_proj", q_rank, hidden_, has_bias});
        add({"kv_a_proj", kv_rank + rope, hidden_, has_bias});
      }
      add({"q_b_proj", q, q_rank});
    }
    add({"kv_b_proj", whole_blocks("the keys and values", heads * (nope + value)), kv_rank});
    add({"o_proj", hidden_, whole_blocks("the values", heads * value), has_bias});
  }

  void add_mlp(const std::string& prefix, std::string_view what, int64_t size,
               bool has_bias = false, std::optional<Routing> routing = std::nullopt) {
    const int64_t share = whole_blocks(what, split(what, size));
    if (!is_merged_) {
      // Each expert is a module of its own, and a module that cannot be fused has two projections.
      routing.reset();
      add({prefix + "gate_proj and up_proj", share, hidden_, has_bias});
    }
    add({prefix + "gate_up_proj", 2 * share, hidden_, has_bias, activation_of(config_), routing});
    add({prefix + "down_proj", hidden_, share, has_bias, std::nullopt, routing});
  }

  void add_dense(bool has_bias = false) {
    add_mlp("", "intermediate_size", width("intermediate_size"), has_bias);
  }

  void add_experts(std::string_view count_key, std::string_view size_key) {
    const int64_t experts = count(count_key);
    const Routing routing = {experts, config_.integer("num_experts_per_tok", 1, experts)};
    layers_.push_back({.name = "router", .n = experts, .k = hidden_});
    add_mlp("experts.", size_key, width(size_key), false, routing);
  }

  /// Adds the dense MLP if any decoder block has one, and says whether any has experts.
  template <class HasExperts>
  bool add_dense_blocks(HasExperts has_experts) {
    const int64_t blocks = count("num_hidden_layers");
    int64_t sparse = 0;
    for (int64_t block = 0; block < blocks; ++block) sparse += has_experts(block) ? 1 : 0;
    if (sparse < blocks) add_dense();
    return sparse > 0;
  }

  void add_qwen3_moe() {
    const int64_t step = config_.integer("decoder_sparse_step", 1, kMaxCount, 1);
    const std::vector<int64_t> listed = config_.integers("mlp_only_layers");
    const std::set<int64_t> dense(listed.begin(), listed.end());
    if (add_dense_blocks([&](int64_t i) { return (i + 1) % step == 0 && !dense.contains(i); })) {
      // Transformers 5 saves the count under Mixtral's name for it.
      const bool is_renamed = !config_.has("num_experts") && config_.has("num_local_experts");
      add_experts(is_renamed ? "num_local_experts" : "num_experts", "moe_intermediate_size");
    }
  }

  void add_deepseek_moe() {
    const int64_t first = config_.integer("first_k_dense_replace", 0, kMaxCount);
    const int64_t step = config_.integer("moe_layer_freq", 1, kMaxCount, 1);
    if (!add_dense_blocks([&](int64_t i) { return i >= first && i % step == 0; })) return;
    add_experts("n_routed_experts", "moe_intermediate_size");
    if (config_.is_null("n_shared_experts")) return;
    if (const int64_t shared = config_.integer("n_shared_experts", 0, kMaxSharedExperts)) {
      add_mlp("shared_experts.", "the shared experts' size",
              shared * width("moe_intermediate_size"));
    }
  }

  void add_feed_forward(FeedForward kind) {
    switch (kind) {
      case FeedForward::llama:
        add_dense(config_.flag("mlp_bias"));
        break;
      case FeedForward::dense:
        add_dense();
        break;
      case FeedForward::mixtral:
        add_experts("num_local_experts", "intermediate_size");
        break;
      case FeedForward::qwen3_moe:
        add_qwen3_moe();
        break;
      case FeedForward::deepseek:
        add_deepseek_moe();
        break;
    }
  }

  Config config_;
  const Format* weights_;
  int64_t tp_;
  bool is_merged_;
  int64_t hidden_;
  std::vector<Layer> layers_;
};

}  // namespace

ModelLayout layout_named(std::string_view name) {
  if (name == "engine") return ModelLayout::engine;
  if (name == "transformers") return ModelLayout::transformers;
  refuse("layout is {}, but must be engine or transformers", quote(name));
}

Model read_model(std::string_view text, int tp, ModelLayout layout) {
  if (tp < 1) refuse("tp is {}, but must be at least 1", tp);
  const Config root = Config::parse(text);
  const Family family = family_of(root);
  const Config config = family.has_text_config ? root.object("text_config") : root;
  const Quantisation format = read_quantisation(config, root);
  if (layout == ModelLayout::transformers && tp > 1)
    refuse("tp is {}, but must be 1 for the transformers layout", tp);
  if (layout == ModelLayout::transformers && format.weights != nullptr)
    refuse("quantization_config is for FP8, but the transformers layout is for 16-bit weights");
  return {read_dtype(config, root), Rank(config, format.weights, tp, layout).layers(family),
          format.has_tensor_inputs, layout};
}

}  // namespace tilejit::model
