#include "models/layers.hpp"

#include <algorithm>
#include <set>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/refuse.hpp"
#include "models/config.hpp"
#include "models/family.hpp"
#include "models/formats.hpp"
#include "models/mixers.hpp"
#include "models/projection.hpp"
#include "models/weights.hpp"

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

Activation activation_of(const Config& config, FeedForward kind) {
  if (kind == FeedForward::gpt_oss)
    return {Activation::clamped_swiglu, config.positive("swiglu_limit", 7)};
  if (kind == FeedForward::nemotron) {
    if (config.word("mlp_hidden_act", "relu2") != "relu2") config.reject("mlp_hidden_act", "relu2");
    return {Activation::squared_relu};
  }
  const std::string name = config.word("hidden_act", "silu");
  if (name == "silu" || name == "swish") return {Activation::silu};
  if (name == "gelu") return {Activation::gelu};
  if (name == "gelu_pytorch_tanh" || name == "gelu_new") return {Activation::gelu_tanh};
  if (name == "relu") return {Activation::relu};
  config.reject("hidden_act", "silu, swish, gelu, gelu_pytorch_tanh, gelu_new or relu");
}

/// What a checkpoint calls the modules of an MLP.
struct MlpNames {
  std::string_view parent = "mlp";
  std::string_view router = "gate";
  const char* gate = "gate_proj";
  const char* up = "up_proj";
  const char* down = "down_proj";
};

constexpr MlpNames kMixtralNames = {"block_sparse_moe", "gate", "w1", "w3", "w2"};
constexpr MlpNames kGptOssNames = {"mlp", "router"};
constexpr MlpNames kNemotronNames = {"mixer"};

Projection alone(const char* name, int64_t n, int64_t k, std::optional<Share> share,
                 bool has_bias = false) {
  return {name, {{name, n, share}}, k, has_bias};
}

/// A projection whose K is cut among the ranks.
Projection row_parallel(const char* name, int64_t n, Share k, bool has_bias) {
  return {name, {{name, n, k, true}}, k.size, has_bias};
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
    } else if (family_.attention == Attention::nemotron) {
      add_mamba(blocks_of(Mixer::mamba));
      add_attention(blocks_of(Mixer::attention), family_.attention);
    } else {
      add_attention(every_block(), family_.attention);
    }
    add_feed_forward(family_.feed_forward);
    const int64_t vocabulary = round_up(config_.integer("vocab_size", 1, kMaxVocabulary),
                                        is_merged_ ? kVocabularyPadding : 1);
    // Lists name the head of a model with a vision tower in either way.
    const std::string_view head = scheme_.excludes("lm_head") ? "lm_head" : family_.head;
    add({"lm_head", split("the padded vocab_size", vocabulary), hidden_},
        scheme_.of_head_or_router(head, is_head_tied || scheme_.may_keep_head));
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
    return fmt::format("{}.{}", family_.blocks, index);
  }

  /// If all the blocks have the same formats, the first stands for them.
  Blocks every_block() const {
    Blocks blocks(scheme_.is_uniform()
                      ? 1
                      : config_.integer("num_hidden_layers", 1, kMaxCount, kDefaultBlocks));
    for (int64_t i = 0; i < std::ssize(blocks); ++i) blocks[i] = block_name(i);
    return blocks;
  }

  Blocks blocks_of(Mixer kind) const {
    const std::vector<Mixer> mixers = mixers_of(config_, kMaxCount);
    Blocks blocks;
    for (int64_t i = 0; i < std::ssize(mixers); ++i) {
      if (mixers[i] == kind) blocks.push_back(block_name(i));
    }
    return blocks;
  }

  /// Two ranks cannot share the scale of a block or a group.
  void check_whole_blocks(const Part& part, const Quantisations& formats) const {
    if (tp_ == 1 || !part.share) return;
    for (const Quantisation& format : formats) {
      if (format.weights == nullptr || !format.weights->has_block_scales()) continue;
      const auto [rows, columns] = format.weights->block;
      const int multiple = part.is_cut_along_k ? columns : rows;
      if (part.share->size % multiple == 0) continue;
      refuse("tp is {}, which leaves each rank {} of {}, but {} scales need a multiple of {}", tp_,
             part.share->size, part.share->what,
             format.is_packed() ? format.weights->name : "FP8 block", multiple);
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

  /// `parent` is the module of each block that holds the projection.
  void add_to(const Blocks& blocks, std::string_view parent, const Projection& projection) {
    for (const std::string& block : blocks) {
      const Stored stored = stored_as(scheme_, fmt::format("{}.{}", block, parent), projection);
      const Layer merged = add_parts("", projection, stored);
      if (is_merged_ || projection.parts.size() == 1) add(merged, stored.merged);
    }
  }

  void add_to_attention(const Projection& projection) {
    add_to(every_block(), "self_attn", projection);
  }

  /// Some families' configs must state `head_dim`, because Transformers' default for them is just
  /// the value of one particular model.
  int64_t head_dim(Attention kind, int64_t heads) const {
    if (kind == Attention::qwen3 || config_.has("head_dim")) return count("head_dim");
    if (kind == Attention::nemotron) return count("attention_head_dim");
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

  void add_attention(const Blocks& blocks, Attention kind) {
    const int64_t heads = count("num_attention_heads");
    const int64_t dim = head_dim(kind, heads);
    const Share q = {"the queries", split("num_attention_heads", heads) * dim};
    const Share kv = {"the keys", local_kv_heads(kind, heads) * dim};
    const bool has_bias =
        kind != Attention::mistral && kind != Attention::qwen2 &&
        config_.flag("attention_bias", family_.feed_forward == FeedForward::gpt_oss);
    const bool has_input_bias = has_bias || kind == Attention::qwen2;
    const std::string_view parent = kind == Attention::nemotron ? "mixer" : "self_attn";
    add_to(blocks, parent,
           {"qkv_proj",
            {{"q_proj", q.size, q}, {"k_proj", kv.size, kv}, {"v_proj", kv.size, kv}},
            hidden_,
            has_input_bias});
    add_to(blocks, parent, row_parallel("o_proj", hidden_, q, has_bias));
  }

  /// `in_proj` gives the gate, the input, B, C and the time steps. Every rank holds a lone group.
  void add_mamba(const Blocks& blocks) {
    const int64_t heads = split("mamba_num_heads", count("mamba_num_heads"));
    const int64_t groups = count("n_groups") == 1 ? 1 : split("n_groups", count("n_groups"));
    const Share inner = {"the Mamba heads", heads * count("mamba_head_dim")};
    const Share input = {"in_proj", 2 * (inner.size + groups * count("ssm_state_size")) + heads};
    const bool has_bias = config_.flag("use_bias");
    add_to(blocks, "mixer", alone("in_proj", input.size, hidden_, input, has_bias));
    add_to(blocks, "mixer", row_parallel("out_proj", hidden_, inner, has_bias));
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
    add_to_attention(row_parallel("o_proj", hidden_, values, has_bias));
  }

  MlpNames mlp_names() const {
    if (family_.feed_forward == FeedForward::gpt_oss) return kGptOssNames;
    if (family_.feed_forward == FeedForward::nemotron) return kNemotronNames;
    return family_.feed_forward == FeedForward::mixtral ? kMixtralNames : MlpNames{};
  }

  /// `child` is the module inside a block's MLP that holds the projections, if there is one.
  void add_mlp(const Blocks& blocks, const std::string& child, Share share, bool has_bias = false,
               std::optional<Routing> routing = std::nullopt) {
    const int64_t outer = routing ? width_of_experts() : hidden_;
    // Each expert is a module of its own, except in gpt-oss.
    if (!is_merged_ && family_.feed_forward != FeedForward::gpt_oss) routing.reset();
    const MlpNames names = mlp_names();
    const Activation activation = activation_of(config_, family_.feed_forward);
    const Part gate = {names.gate, share.size, share};
    const Part up = {names.up, share.size, share};
    const Projection gate_up =
        activation.is_gated() ? Projection{"gate_up_proj", {gate, up}, outer, has_bias, routing}
                              : Projection{"up_proj", {up}, outer, has_bias, routing};
    const Projection down = {
        "down_proj", {{names.down, outer, share, true}}, share.size, has_bias, routing};
    const std::string prefix = child.empty() ? "" : child + '.';
    for (const std::string& block : blocks) {
      const std::string parent =
          fmt::format("{}.{}{}{}", block, names.parent, child.empty() ? "" : ".", child);
      const Stored first = stored_as(scheme_, parent, gate_up);
      const Stored second = stored_as(scheme_, parent, down);
      // In the transformers layout too, an MLP is fused wherever it can be.
      Layer activated = add_parts(prefix, gate_up, first);
      activated.activation = activation;
      for (const Quantisation& next : second.merged) {
        activated.next_format = next;
        add(activated, first.merged);
      }
      add(add_parts(prefix, down, second), second.merged);
    }
  }

  void add_dense(const Blocks& blocks, bool has_bias = false) {
    add_mlp(blocks, "", share_of("intermediate_size", width("intermediate_size")), has_bias);
  }

  /// Nemotron's routed experts may work in a space that is narrower than the model.
  bool has_latent_experts() const {
    return family_.feed_forward == FeedForward::nemotron && config_.has("moe_latent_size");
  }
  int64_t width_of_experts() const {
    return has_latent_experts() ? width("moe_latent_size") : hidden_;
  }

  Routing add_router(const Blocks& blocks, std::string_view count_key) {
    const int64_t experts = count(count_key);
    const Routing routing = {experts, config_.integer("num_experts_per_tok", 1, experts)};
    if (!scheme_.is_uniform() && std::ssize(blocks) * experts > kMaxMatchedExperts) {
      refuse(
          "quantization_config lists modules, and {} blocks of {} experts are over the limit of {} "
          "experts to match",
          blocks.size(), experts, kMaxMatchedExperts);
    }
    // Other families' routers are not linear modules, and so are never quantised.
    const FeedForward kind = family_.feed_forward;
    const bool is_linear = kind == FeedForward::mixtral || kind == FeedForward::qwen3_moe;
    const MlpNames names = mlp_names();
    for (const std::string& block : blocks) {
      const std::string router = fmt::format("{}.{}.{}", block, names.parent, names.router);
      add({"router", experts, hidden_, kind == FeedForward::gpt_oss},
          is_linear ? scheme_.of_head_or_router(router, true) : Quantisations{Quantisation{}});
    }
    return routing;
  }

  void add_experts(const Blocks& blocks, std::string_view count_key, std::string_view size_key,
                   bool has_bias = false) {
    const Routing routing = add_router(blocks, count_key);
    add_mlp(blocks, "experts", share_of(size_key, width(size_key)), has_bias, routing);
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

  /// Its MXFP4 groups may not divide among the ranks. Each then gets the same whole number of them,
  /// and the last either has fewer or is padded.
  void add_gpt_oss_moe() {
    const Blocks blocks = every_block();
    const Routing routing = add_router(blocks, "num_local_experts");
    const int64_t size = width("intermediate_size");
    const int64_t most =
        scheme_.groups.empty()
            ? split("intermediate_size", size)
            : std::min(size, round_up(ceil_div(size, tp_), mxfp4_weights()->block.columns));
    for (const int64_t share : {most, size % most}) {
      if (share > 0) add_mlp(blocks, "experts", {"intermediate_size", share}, true, routing);
    }
  }

  void add_nemotron_mlps() {
    const bool has_bias = config_.flag("mlp_bias");
    if (const Blocks dense = blocks_of(Mixer::mlp); !dense.empty()) add_dense(dense, has_bias);
    const Blocks sparse = blocks_of(Mixer::moe);
    if (sparse.empty()) return;
    add_experts(sparse, "n_routed_experts", "moe_intermediate_size", has_bias);
    constexpr std::string_view kShared = "moe_shared_expert_intermediate_size";
    add_mlp(sparse, "shared_experts", share_of(kShared, width(kShared)), has_bias);
    if (!has_latent_experts()) return;
    const int64_t latent = width_of_experts();
    add_to(sparse, "mixer", alone("fc1_latent_proj", latent, hidden_, std::nullopt, has_bias));
    add_to(sparse, "mixer", alone("fc2_latent_proj", hidden_, latent, std::nullopt, has_bias));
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
      case FeedForward::gpt_oss:
        add_gpt_oss_moe();
        break;
      case FeedForward::nemotron:
        add_nemotron_mlps();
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
  return {read_dtype(config, root, family.dtype),
          Rank(config, family, scheme, tp, layout).layers(is_head_tied), layout};
}

}  // namespace tilejit::model
