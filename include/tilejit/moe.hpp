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
  Tensor gate{};          ///< Like `up`, if the activation names `gate`.
  Tensor up;              ///< [E, intermediate, hidden], or [E, bytes] of u8 if it is packed.
  Tensor down;            ///< [E, hidden, intermediate], or [E, bytes] of u8 if it is packed.
  Tensor out;             ///< [T, hidden]. It may be `tokens` itself.

  // For e4m3 weights: each expert's scales, as the problem's `scaling` has them.
  Tensor gate_scales{};
  Tensor up_scales{};
  Tensor down_scales{};

  /// At least `Plan::workspace_bytes`. Without it, what is needed comes from the stream's pool.
  Tensor workspace{};

  // For a layer that has biases. They have the dtype of `tokens`, and any strides.
  Tensor gate_bias{};  ///< [E, intermediate]
  Tensor up_bias{};    ///< [E, intermediate]
  Tensor down_bias{};  ///< [E, hidden]
};

/// A mixture-of-experts layer: each token goes through the MLPs of its `top_k` experts, and gets
/// the weighted sum of their outputs. The number of tokens is not fixed.
struct TILEJIT_API Moe {
  using Args = MoeArgs;

  int64_t hidden = 0;
  int64_t intermediate = 0;
  int64_t experts = 0;
  int64_t top_k = 0;
  DType dtype = DType::bf16;                         ///< Of `tokens` and `out`: bf16 or f16.
  std::optional<DType> weight_dtype = std::nullopt;  ///< `dtype`, which is the default, or e4m3.

  /// An epilogue of `gate` and `up`, with no operands. Experts with no gate name only `up`.
  std::string activation = "silu(gate) * up";

  /// With e4m3 weights, the format of the scales that the layer gives its activations.
  ScaleFormat scale_fmt = ScaleFormat::f32;

  /// A format of 4- or 8-bit weights, such as "mxfp4". `gate`, `up` and `down` are then stacks of
  /// buffers that `Pack` wrote for this dtype, and have no scales beside them.
  std::string weight_format{};

  bool has_biases = false;  ///< Whether each of an expert's matrices has a bias.

  /// What one scale of e4m3 weights covers. Activations get a scale for each 1×128 with `block`,
  /// and otherwise one for each row.
  Scaling scaling = Scaling::block;
};

}  // namespace tilejit
