#pragma once

#include <cstdint>

#include "tilejit/export.h"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// The operands of one call, for T tokens and E experts. The outputs are as `Moe` takes them.
struct TILEJIT_API RouteArgs {
  Tensor logits;          ///< [T, E]. E is at most 1,024.
  Tensor expert_ids;      ///< [T, top_k] of i32 or i64, best first. top_k is at most 32.
  Tensor router_weights;  ///< [T, top_k] of f32

  /// [E] of f32 or the problem's dtype. It is added to the scores for the choice alone.
  Tensor bias{};

  /// The experts form this many equal groups, and only those of the best `top_groups` are chosen.
  int64_t groups = 1;
  int64_t top_groups = 1;

  bool renormalize = false;  ///< Whether a token's weights are divided by their sum.
  double scale = 1;          ///< What they are then multiplied by.
};

/// Chooses each token's experts from a router's logits. Ties go to the lower index.
struct TILEJIT_API Route {
  using Args = RouteArgs;

  enum class Scoring { softmax, sigmoid };

  DType dtype = DType::bf16;  ///< Of `logits`: bf16, f16 or f32.
  Scoring scoring = Scoring::softmax;
};

}  // namespace tilejit
