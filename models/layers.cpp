#include "models/layers.hpp"

#include <algorithm>
#include <set>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/refuse.hpp"
#include "models/config.hpp"
#include "models/family.hpp"
#include "models/formats.hpp"
#include "models/projection.hpp"

namespace tilejit::model {
namespace {

// Far past any published model, and low enough that every N and K suits a GEMM.
constexpr int64_t kMaxWidth = 1 << 20;
constexpr int64_t kMaxCount = 1 << 12;
constexpr int64_t kMaxSharedExperts = 1 << 8;
constexpr int64_t kMaxVocabulary = 1 << 24;

/// In all the decoder blocks together, if each expert's name must be matched.
constexpr int64_t kMaxMatchedExperts = 1 << 17;

constexpr int64_t kVocabularyPadding = 64;

/// What Transformers assumes for the families whose configs need not state `num_hidden_layers`.
constexpr int64_t kDefaultBlocks = 32;

Activation activation_of(const Config& config) {
  const std::string name = config.word("hidden_act", "silu");
  if (name == "silu" || name == "swish") return Activation::silu;
  if (name == "gelu") return Activation::gelu;
  if (name == "gelu_pytorch_tanh" || name == "gelu_new") return Activation::gelu_tanh;
  if (name == "relu") return Activation::relu;
  config.reject("hidden_act", "silu, swish, gelu, gelu_pytorch_tanh, gelu_new or relu");
}

/// What a checkpoint calls the modules of a gated MLP.
struct MlpNames {
  std::string_view parent = "mlp";
  const char* gate = "gate_proj";
  const char* up = "up_proj";
  const char* down = "down_proj";
};

constexpr MlpNames kMixtralNames = {"block_sparse_moe", "w1", "w3", "w2"};

Projection alone(const char* name, int64_t n, int64_t k, std::optional<Share> share,
                 bool has_bias = false) {
  return {name, {{name, n, share}}, k, has_bias};
}

/// Collects the layers of one rank.
class Rank {
 public:
  Rank(Config config, const Family& family, const Scheme& scheme, int tp, ModelLayout layout)
      : config_(std::move(config)),
        family_(family),
        scheme_(scheme),
        tp_(tp),
        is_merged_(layout == ModelLayout::engine),
        hidden_(width("hidden_size")) {}

  std::vector<Layer> layers(bool is_head_tied) && {
    if (family_.attention == Attention::latent) {
      add_latent_attention();
    } else {
      add_attention(family_.attention);
    }
    add_feed_forward(family_.feed_forward);
    const int64_t vocabulary = round_up(config_.integer("vocab_size", 1, kMaxVocabulary),
                                        is_merged_ ? kVocabularyPadding : 1);
    add({"lm_head", split("the padded vocab_size", vocabulary), hidden_},
        scheme_.of_head_or_router("lm_head", is_head_tied));
    return std::move(layers_);
  }

 private:
  /// The full names of some decoder blocks.
  using Blocks = std::vector<std::string>;

  int64_t width(std::string_view key) const { return config_.integer(key, 1, kMaxWidth); }
  int64_t count(std::string_view key) const { return config_.integer(key, 1, kMaxCount); }

  int64_t split(std::string_view what, int64_t size) const {
    if (size % tp_ != 0) refuse("tp is {}, but must divide {}, which is {}", tp_, what, size);
    return size / tp_;
  }

  Share share_of(std::string_view what, int64_t size) const { return {what, split(what, size)}; }

  std::string block_name(int64_t index) const {
    return fmt::format("model.{}layers.{}", family_.has_text_config ? "language_model." : "",
                       index);
  }

  /// If all the blocks have the same formats, the first stands for them.
  Blocks every_block() const {
    Blocks blocks(scheme_.is_uniform()
                      ? 1
                      : config_.integer("num_hidden_layers", 1, kMaxCount, kDefaultBlocks));
    for (int64_t i = 0; i < std::ssize(blocks); ++i) blocks[i] = block_name(i);
    return blocks;
  }

  /// Two ranks cannot share a block's scale.
  void check_whole_blocks(const Part& part, const Quantisations& formats) const {
    if (tp_ == 1 || !part.share) return;
    for (const Quantisation& format : formats) {
      if (!format.is_in_blocks() || part.share->size % format.weights->block.columns == 0) continue;
      refuse(
          "tp is {}, which leaves each rank {} of {}, but FP8 block scales need a multiple of {}",
          tp_, part.share->size, part.share->what, format.weights->block.columns);
    }
  }

  void add(Layer layer, const Quantisations& formats) {
    for (const Quantisation& format : formats) {
      layer.format = format;
      if (std::ranges::find(layers_, layer) == layers_.end()) layers_.push_back(layer);
    }
  }

  /// Adds the parts of a projection that are run separately, and returns its merged layer.
  Layer add_parts(const std::string& prefix, const Projection& projection, const Stored& stored) {
    const auto layer = [&](const std::string& name, int64_t n) {
      return Layer{prefix + name,     n, projection.k, projection.has_bias, std::nullopt,
                   projection.routing};
    };
    const bool is_apart = !stored.apart.empty() || (!is_merged_ && projection.parts.size() > 1);
    int64_t n = 0;
    for (size_t i = 0; i < projection.parts.size(); ++i) {
      const Part& part = projection.parts[i];
      const Quantisations& formats = stored.apart.empty() ? stored.merged : stored.apart[i];
      check_whole_blocks(part, formats);
      if (is_apart) add(layer(part.name, part.n), formats);
      n += part.n;
    }
    return layer(projection.name, n);
  }

  void add_to_attention(const Projection& projection) {
    for (const std::string& block : every_block()) {
      const Stored stored = stored_as(scheme_, block + ".self_attn", projection);
      const Layer merged = add_parts("", projection, stored);
      if (is_merged_ || projection.parts.size() == 1) add(merged, stored.merged);
    }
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
    const Share q = {"the queries", split("num_attention_heads", heads) * dim};
    const Share kv = {"the keys", local_kv_heads(kind, heads) * dim};
    const bool has_bias =
        (kind == Attention::llama || kind == Attention::qwen3) && config_.flag("attention_bias");
    const bool has_input_bias = has_bias || kind == Attention::qwen2;
    add_to_attention({"qkv_proj",
                      {{"q_proj", q.size, q}, {"k_proj", kv.size, kv}, {"v_proj", kv.size, kv}},
                      hidden_,
                      has_input_bias});
    add_to_attention(alone("o_proj", hidden_, q.size, q, has_bias));
  }

  /// The projections down to the latents are replicated on every rank. Those after them are split
  /// by head.
  void add_latent_attention() {
    const int64_t heads = split("num_attention_heads", count("num_attention_heads"));
    const int64_t nope = count("qk_nope_head_dim");
    const int64_t rope = count("qk_rope_head_dim");
    const int64_t value = count("v_head_dim");
    const int64_t kv_rank = width("kv_lora_rank");
    const Share q = {"the queries", heads * (nope + rope)};
    const Share kv = {"the keys and values", heads * (nope + value)};
    const Share values = {"the values", heads * value};
    const Part kv_a = {"kv_a_proj_with_mqa", kv_rank + rope};
    const bool has_bias = config_.flag("attention_bias");
    if (config_.is_null("q_lora_rank")) {
      add_to_attention(alone("q_proj", q.size, hidden_, q));
      add_to_attention({kv_a.name, {kv_a}, hidden_, has_bias});
    } else {
      const int64_t q_rank = width("q_lora_rank");
      add_to_attention({"fused_qkv_a_proj", {{"q_a_proj", q_rank}, kv_a}, hidden_, has_bias});
      add_to_attention(alone("q_b_proj", q.size, q_rank, q));
    }
    add_to_attention(alone("kv_b_proj", kv.size, kv_rank, kv));
    add_to_attention(alone("o_proj", hidden_, values.size, values, has_bias));
  }

  MlpNames mlp_names() const {
    return family_.feed_forward == FeedForward::mixtral ? kMixtralNames : MlpNames{};
  }

  /// `child` is the module inside a block's MLP that holds the projections, if there is one.
  void add_mlp(const Blocks& blocks, const std::string& child, Share share, bool has_bias = false,
               std::optional<Routing> routing = std::nullopt) {
    if (!is_merged_) routing.reset();  // Each expert is a module of its own.
    const MlpNames names = mlp_names();
    const Projection gate_up = {"gate_up_proj",
                                {{names.gate, share.size, share}, {names.up, share.size, share}},
                                hidden_,
                                has_bias,
                                routing};
    const Projection down = {
        "down_proj", {{names.down, hidden_, share}}, share.size, has_bias, routing};
    const std::string prefix = child.empty() ? "" : child + '.';
    for (const std::string& block : blocks) {
      const std::string parent =
          fmt::format("{}.{}{}{}", block, names.parent, child.empty() ? "" : ".", child);
      const Stored first = stored_as(scheme_, parent, gate_up);
      const Stored second = stored_as(scheme_, parent, down);
      // In the transformers layout too, an MLP is fused wherever it can be.
      Layer gated = add_parts(prefix, gate_up, first);
      gated.gate = activation_of(config_);
      for (const Quantisation& next : second.merged) {
        gated.next_format = next;
        add(gated, first.merged);
      }
      add(add_parts(prefix, down, second), second.merged);
    }
  }

  void add_dense(const Blocks& blocks, bool has_bias = false) {
    add_mlp(blocks, "", share_of("intermediate_size", width("intermediate_size")), has_bias);
  }

  void add_experts(const Blocks& blocks, std::string_view count_key, std::string_view size_key) {
    const int64_t experts = count(count_key);
    const Routing routing = {experts, config_.integer("num_experts_per_tok", 1, experts)};
    if (!scheme_.is_uniform() && std::ssize(blocks) * experts > kMaxMatchedExperts) {
      refuse(
          "quantization_config lists modules, and {} blocks of {} experts are over the limit of {} "
          "experts to match",
          blocks.size(), experts, kMaxMatchedExperts);
    }
    // DeepSeek's router is not a linear module, and so is never quantised.
    const bool is_linear = family_.feed_forward != FeedForward::deepseek;
    for (const std::string& block : blocks) {
      const std::string router = fmt::format("{}.{}.gate", block, mlp_names().parent);
      add({"router", experts, hidden_},
          is_linear ? scheme_.of_head_or_router(router, true) : Quantisations{Quantisation{}});
    }
    add_mlp(blocks, "experts", share_of(size_key, width(size_key)), false, routing);
  }

  /// Adds the MLP of the dense decoder blocks, and returns the blocks that have experts.
  template <class HasExperts>
  Blocks add_dense_blocks(HasExperts has_experts) {
    const int64_t blocks = count("num_hidden_layers");
    Blocks dense;
    Blocks sparse;
    for (int64_t i = 0; i < blocks; ++i) (has_experts(i) ? sparse : dense).push_back(block_name(i));
    if (!dense.empty()) add_dense(dense);
    return sparse;
  }

  void add_qwen3_moe() {
    const int64_t step = config_.integer("decoder_sparse_step", 1, kMaxCount, 1);
    const std::vector<int64_t> listed = config_.integers("mlp_only_layers");
    const std::set<int64_t> dense(listed.begin(), listed.end());
    const Blocks sparse =
        add_dense_blocks([&](int64_t i) { return (i + 1) % step == 0 && !dense.contains(i); });
    if (sparse.empty()) return;
    // Transformers 5 saves the count under Mixtral's name for it.
    const bool is_renamed = !config_.has("num_experts") && config_.has("num_local_experts");
    add_experts(sparse, is_renamed ? "num_local_experts" : "num_experts", "moe_intermediate_size");
  }

  void add_deepseek_moe() {
    const int64_t first = config_.integer("first_k_dense_replace", 0, kMaxCount);
    const int64_t step = config_.integer("moe_layer_freq", 1, kMaxCount, 1);
    const Blocks sparse = add_dense_blocks([&](int64_t i) { return i >= first && i % step == 0; });
    if (sparse.empty()) return;
    add_experts(sparse, "n_routed_experts", "moe_intermediate_size");
    if (config_.is_null("n_shared_experts")) return;
    if (const int64_t shared = config_.integer("n_shared_experts", 0, kMaxSharedExperts)) {
      add_mlp(sparse, "shared_experts",
              share_of("the shared experts' size", shared * width("moe_intermediate_size")));
    }
  }

  void add_feed_forward(FeedForward kind) {
    switch (kind) {
      case FeedForward::llama:
        add_dense(every_block(), config_.flag("mlp_bias"));
        break;
      case FeedForward::dense:
        add_dense(every_block());
        break;
      case FeedForward::mixtral:
        add_experts(every_block(), "num_local_experts", "intermediate_size");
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
  Family family_;
  const Scheme& scheme_;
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
  const Scheme scheme = read_scheme(config, root);
  if (layout == ModelLayout::transformers && tp > 1)
    refuse("tp is {}, but must be 1 for the transformers layout", tp);
  if (layout == ModelLayout::transformers && !scheme.groups.empty())
    refuse("quantization_config is for FP8, but the transformers layout is for 16-bit weights");
  const bool is_head_tied = scheme.covers_head_and_routers && (config.flag("tie_word_embeddings") ||
                                                               root.flag("tie_word_embeddings"));
  return {read_dtype(config, root), Rank(config, family, scheme, tp, layout).layers(is_head_tied),
          layout};
}

}  // namespace tilejit::model
