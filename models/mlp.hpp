#pragma once

// One MLP, or one set of routed experts, in each of some decoder blocks.

#include "models/rank.hpp"

namespace tilejit::model {

struct Mlp {
  std::string child;  ///< The module inside a block's MLP that holds the projections, if any.
  int64_t outer = 0;  ///< The width of its input and its output.
  Share inner;
  bool has_bias = false;
  std::optional<Routing> routing = std::nullopt;
};

/// What a checkpoint calls the modules of an MLP.
struct MlpNames {
  std::string_view parent = "mlp";
  std::string_view router = "gate";
  const char* gate = "gate_proj";
  const char* up = "up_proj";
  const char* down = "down_proj";
};

MlpNames mlp_names(FeedForward kind);

void add_mlp(Rank& rank, const Blocks& blocks, const Mlp& mlp);

/// Adds routed experts that only run as a MoE layer, once for each number that a rank may hold.
void add_moe_layers(Rank& rank, const Blocks& blocks, const Mlp& mlp, int64_t ranks);

}  // namespace tilejit::model
