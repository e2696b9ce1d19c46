#include "models/mlp.hpp"

#include <fmt/format.h>

#include "codegen/base/arithmetic.hpp"

namespace tilejit::model {
namespace {

Activation activation_of(const Config& config, FeedForward kind) {
  if (kind == FeedForward::gpt_oss)
    return {Activation::clamped_swiglu, config.positive("swiglu_limit", 7)};
  if (kind == FeedForward::nemotron) {
    if (config.word("mlp_hidden_act", "relu2") != "relu2") config.reject("mlp_hidden_act", "relu2");
    return {Activation::squared_relu};
  }
  const auto named = activation_named(config.word("hidden_act", "silu"), config);
  if (named && named->is_usual()) return *named;
  config.reject("hidden_act", "silu, swish, gelu, gelu_pytorch_tanh, gelu_new or relu");
}

struct Projections {
  Projection first;
  Projection down;
};

Projections projections_of(const Rank& rank, const Mlp& mlp, Activation activation) {
  const MlpNames names = mlp_names(rank.family.feed_forward);
  const auto& [child, outer, inner, has_bias, routing] = mlp;
  const Part gate = {names.gate, inner.size, inner};
  const Part up = {names.up, inner.size, inner};
  return {activation.is_gated() ? Projection{"gate_up_proj", {gate, up}, outer, has_bias, routing}
                                : Projection{"up_proj", {up}, outer, has_bias, routing},
          {"down_proj", {{names.down, outer, inner, true}}, inner.size, has_bias, routing}};
}

/// The full name of the module that holds the projections.
std::string parent_in(const std::string& block, const Rank& rank, const Mlp& mlp) {
  return fmt::format("{}.{}{}{}", block, mlp_names(rank.family.feed_forward).parent,
                     mlp.child.empty() ? "" : ".", mlp.child);
}

}  // namespace

MlpNames mlp_names(FeedForward kind) {
  if (kind == FeedForward::gpt_oss) return {"mlp", "router"};
  if (kind == FeedForward::nemotron) return {"mixer"};
  if (kind == FeedForward::mixtral) return {"block_sparse_moe", "gate", "w1", "w3", "w2"};
  return {};
}

void add_mlp(Rank& rank, const Blocks& blocks, const Mlp& mlp) {
  const Activation activation = activation_of(rank.config, rank.family.feed_forward);
  const auto [gate_up, down] = projections_of(rank, mlp, activation);
  const std::string prefix = mlp.child.empty() ? "" : mlp.child + '.';
  for (const std::string& block : blocks) {
    const std::string parent = parent_in(block, rank, mlp);
    const Stored first = stored_as(rank.scheme, parent, gate_up);
    const Stored second = stored_as(rank.scheme, parent, down);
    Layer activated = rank.add_parts(prefix, gate_up, first);
    // In the transformers layout too, an MLP is fused if it has a gate.
    if (rank.is_merged || activation.is_gated()) activated.activation = activation;
    for (const Quantisation& next : second.merged) {
      activated.next_format = next;
      rank.add(activated, first.merged);
    }
    rank.add(rank.add_parts(prefix, down, second), second.merged);
  }
}

void add_moe_layers(Rank& rank, const Blocks& blocks, const Mlp& mlp, int64_t ranks) {
  const Activation activation = activation_of(rank.config, rank.family.feed_forward);
  const auto [gate_up, down] = projections_of(rank, mlp, activation);
  const auto [experts, top_k] = mlp.routing.value_or(Routing());
  Layer layer = {mlp.child, std::ssize(gate_up.parts) * mlp.inner.size, mlp.outer, mlp.has_bias,
                 activation};
  for (const std::string& block : blocks) {
    const std::string parent = parent_in(block, rank, mlp);
    const Stored first = stored_as(rank.scheme, parent, gate_up);
    for (const Quantisation& next : stored_as(rank.scheme, parent, down).merged) {
      layer.next_format = next;
      for (const int64_t held : {ceil_div(experts, ranks), experts / ranks}) {
        layer.routing = {held, top_k};
        add_in_formats(rank.moe_layers, layer, first.merged);
      }
    }
  }
}

}  // namespace tilejit::model
