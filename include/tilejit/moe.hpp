#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tilejit/export.h"
#include "tilejit/gemm.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// The operands of one call, for T tokens and E experts. docs/moe.md has the rules for each.
struct TILEJIT_API MoeArgs {
  Tensor tokens;          ///< [T, hidden]
  Tensor expert_ids;      ///< [T, top_k] of i32 or i64. An id outside 0..E−1 is skipped.
  Tensor router_weights;  ///< [T, top_k] of f32, bf16 or f16
  Tensor gate;            ///< [E, intermediate, hidden]
  Tensor up;              ///< [E, intermediate, hidden]
  Tensor down;            ///< [E, hidden, intermediate]
  Tensor out;             ///< [T, hidden]. It may be `tokens` itself.

  // For e4m3 weights: a scale for each 128×128 of each expert.
  Tensor gate_scales{};
  Tensor up_scales{};
  Tensor down_scales{};

  /// At least `Plan::workspace_bytes`. Without it, what is needed comes from the stream's pool.
  Tensor workspace{};
};

/// A mixture-of-experts layer: each token goes through the gated MLPs of its `top_k` experts, and
/// gets the weighted sum of their outputs. The number of tokens is not fixed.
struct TILEJIT_API Moe {
  using Args = MoeArgs;

  int64_t hidden = 0;
  int64_t intermediate = 0;
  int64_t experts = 0;
  int64_t top_k = 0;
  DType dtype = DType::bf16;                         ///< Of `tokens` and `out`: bf16 or f16.
  std::optional<DType> weight_dtype = std::nullopt;  ///< `dtype`, which is the default, or e4m3.
  std::string activation = "silu(gate) * up";        ///< A gated epilogue with no operands.

  /// With e4m3 weights, the format of the scales that the layer gives its activations.
  ScaleFormat scale_fmt = ScaleFormat::f32;
};

}  // namespace tilejit
