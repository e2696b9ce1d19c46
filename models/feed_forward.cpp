#include "models/feed_forward.hpp"

#include <algorithm>
#include <set>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/refuse.hpp"
#include "models/mlp.hpp"
#include "models/weights.hpp"

namespace tilejit::model {
namespace {

constexpr int64_t kMaxSharedExperts = 1 << 8;

/// In all the decoder blocks together, if each expert's name must be matched.
constexpr int64_t kMaxMatchedExperts = 1 << 17;

/// Nemotron's routed experts may work in a space that is narrower than the model.
bool has_latent_experts(const Rank& rank) {
  return rank.family.feed_forward == FeedForward::nemotron && rank.config.has("moe_latent_size");
}

int64_t width_of_experts(const Rank& rank) {
  return has_latent_experts(rank) ? rank.width("moe_latent_size") : rank.hidden;
}

void add_dense(Rank& rank, const Blocks& blocks, bool has_bias = false) {
  const Share inner = rank.share_of("intermediate_size", rank.width("intermediate_size"));
  add_mlp(rank, blocks, {"", rank.hidden, inner, has_bias});
}

void add_shared_experts(Rank& rank, const Blocks& blocks, Share inner, bool has_bias = false) {
  add_mlp(rank, blocks, {"shared_experts", rank.hidden, inner, has_bias});
}

Routing add_router(Rank& rank, const Blocks& blocks, std::string_view count_key) {
  const int64_t experts = rank.count(count_key);
  const Routing routing = {experts, rank.config.integer("num_experts_per_tok", 1, experts)};
  if (!rank.scheme.is_uniform() && std::ssize(blocks) * experts > kMaxMatchedExperts) {
    refuse(
        "quantization_config lists modules, and {} blocks of {} experts are over the limit of {} "
        "experts to match",
        blocks.size(), experts, kMaxMatchedExperts);
  }
  // Other families' routers are not linear modules, and so are never quantised.
  const FeedForward kind = rank.family.feed_forward;
  const bool is_linear = kind == FeedForward::mixtral || kind == FeedForward::qwen3_moe;
  const MlpNames names = mlp_names(kind);
  for (const std::string& block : blocks) {
    const std::string router = fmt::format("{}.{}.{}", block, names.parent, names.router);
    rank.add(
        {"router", experts, rank.hidden, kind == FeedForward::gpt_oss},
        is_linear ? rank.scheme.of_head_or_router(router, true) : Quantisations{Quantisation{}});
  }
  return routing;
}

/// Gives each rank a slice of every expert. gpt-oss's MXFP4 groups may not divide among the ranks.
/// Each then gets the same whole number of them, and the last either has fewer or is padded.
void add_slices(Rank& rank, const Blocks& blocks, Mlp experts) {
  const auto [what, size] = experts.inner;
  const bool is_in_groups =
      rank.family.feed_forward == FeedForward::gpt_oss && !rank.scheme.groups.empty();
  const int64_t most =
      is_in_groups
          ? std::min(size, round_up(ceil_div(size, rank.tp), mxfp4_weights()->block.columns))
          : rank.split(what, size);
  for (const int64_t share : {most, size % most}) {
    experts.inner.size = share;
    if (share > 0) add_mlp(rank, blocks, experts);
  }
}

/// Ranks may hold slices of the experts, or whole experts. It is enough that one of those works.
void add_engines_experts(Rank& rank, const Blocks& blocks, const Mlp& experts, int64_t count) {
  if (rank.tp == 1 || rank.tp > count) {
    add_slices(rank, blocks, experts);
    return;
  }
  add_moe_layers(rank, blocks, experts, rank.tp);
  const std::vector<Layer> before = rank.layers;
  try {
    add_slices(rank, blocks, experts);
  } catch (const Error& error) {
    rank.layers = before;
    rank.notes.push_back(fmt::format("only expert parallelism is covered, since {}", error.what()));
  }
}

void add_experts(Rank& rank, const Blocks& blocks, std::string_view count_key,
                 std::string_view size_key, bool has_bias = false) {
  const Routing routing = add_router(rank, blocks, count_key);
  Mlp experts = {
      "experts", width_of_experts(rank), {size_key, rank.width(size_key)}, has_bias, routing};
  if (rank.is_merged) {
    add_engines_experts(rank, blocks, experts, routing.experts);
    return;
  }
  add_moe_layers(rank, blocks, experts, 1);
  // Before Transformers 5, each expert is a module of its own, except in gpt-oss.
  experts.routing.reset();
  if (rank.scheme.groups.empty() && rank.family.feed_forward != FeedForward::gpt_oss)
    add_mlp(rank, blocks, experts);
}

/// Adds the MLP of the dense decoder blocks, and returns the blocks that have experts.
template <class HasExperts>
Blocks add_dense_blocks(Rank& rank, HasExperts has_experts) {
  const int64_t blocks = rank.count("num_hidden_layers");
  Blocks dense;
  Blocks sparse;
  for (int64_t i = 0; i < blocks; ++i)
    (has_experts(i) ? sparse : dense).push_back(rank.block_name(i));
  if (!dense.empty()) add_dense(rank, dense);
  return sparse;
}

void add_qwen3_moe(Rank& rank) {
  const int64_t step = rank.config.integer("decoder_sparse_step", 1, kMaxCount, 1);
  const std::vector<int64_t> listed = rank.config.integers("mlp_only_layers");
  const std::set<int64_t> dense(listed.begin(), listed.end());
  const Blocks sparse =
      add_dense_blocks(rank, [&](int64_t i) { return (i + 1) % step == 0 && !dense.contains(i); });
  if (sparse.empty()) return;
  // Transformers 5 saves the count under Mixtral's name for it.
  const bool is_renamed = !rank.config.has("num_experts") && rank.config.has("num_local_experts");
  add_experts(rank, sparse, is_renamed ? "num_local_experts" : "num_experts",
              "moe_intermediate_size");
}

void add_deepseek_moe(Rank& rank) {
  const int64_t first = rank.config.integer("first_k_dense_replace", 0, kMaxCount);
  const int64_t step = rank.config.integer("moe_layer_freq", 1, kMaxCount, 1);
  const Blocks sparse =
      add_dense_blocks(rank, [&](int64_t i) { return i >= first && i % step == 0; });
  if (sparse.empty()) return;
  add_experts(rank, sparse, "n_routed_experts", "moe_intermediate_size");
  if (rank.config.is_null("n_shared_experts")) return;
  if (const int64_t shared = rank.config.integer("n_shared_experts", 0, kMaxSharedExperts)) {
    add_shared_experts(
        rank, sparse,
        rank.share_of("the shared experts' size", shared * rank.width("moe_intermediate_size")));
  }
}

void add_nemotron_mlps(Rank& rank) {
  const bool has_bias = rank.config.flag("mlp_bias");
  if (const Blocks dense = rank.blocks_of(Mixer::mlp); !dense.empty())
    add_dense(rank, dense, has_bias);
  const Blocks sparse = rank.blocks_of(Mixer::moe);
  if (sparse.empty()) return;
  add_experts(rank, sparse, "n_routed_experts", "moe_intermediate_size", has_bias);
  constexpr std::string_view kShared = "moe_shared_expert_intermediate_size";
  add_shared_experts(rank, sparse, rank.share_of(kShared, rank.width(kShared)), has_bias);
  if (!has_latent_experts(rank)) return;
  const int64_t latent = width_of_experts(rank);
  rank.add_to(sparse, "mixer",
              alone("fc1_latent_proj", latent, rank.hidden, std::nullopt, has_bias));
  rank.add_to(sparse, "mixer",
              alone("fc2_latent_proj", rank.hidden, latent, std::nullopt, has_bias));
}

}  // namespace

void add_feed_forward(Rank& rank) {
  switch (rank.family.feed_forward) {
    case FeedForward::llama:
      add_dense(rank, rank.every_block(), rank.config.flag("mlp_bias"));
      break;
    case FeedForward::dense:
      add_dense(rank, rank.every_block());
      break;
    case FeedForward::mixtral:
      add_experts(rank, rank.every_block(), "num_local_experts", "intermediate_size");
      break;
    case FeedForward::qwen3_moe:
      add_qwen3_moe(rank);
      break;
    case FeedForward::deepseek:
      add_deepseek_moe(rank);
      break;
    case FeedForward::gpt_oss:
      add_experts(rank, rank.every_block(), "num_local_experts", "intermediate_size", true);
      break;
    case FeedForward::nemotron:
      add_nemotron_mlps(rank);
      break;
  }
}

}  // namespace tilejit::model
