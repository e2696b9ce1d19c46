#pragma once

#include "tilejit/export.h"
#include "tilejit/gemm.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// All three may have a leading batch dimension.
struct TILEJIT_API QuantizeArgs {
  Tensor in;      ///< [M, K], row-major
  Tensor out;     ///< [M, K] of e4m3, row-major
  Tensor scales;  ///< f32 with any strides: [M] or [M, 1] for rows, or [M, ⌈K/128⌉] for blocks.
};

/// Makes FP8 activations, and the scales that a GEMM takes as its `a_scales`.
struct TILEJIT_API Quantize {
  using Args = QuantizeArgs;

  DType dtype = DType::bf16;         ///< Of `in`: bf16, f16 or f32.
  Scaling scaling = Scaling::block;  ///< `row`, or `block` for each 1×128.
  ScaleFormat scale_fmt = ScaleFormat::f32;
};

}  // namespace tilejit
