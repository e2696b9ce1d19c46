#pragma once

#include <cstdint>
#include <optional>

#include "tilejit/export.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// The operands of one call. For a strided batch, give `out` a leading batch dimension; `a` and `b`
/// each have it too, or are shared by the whole batch.
struct TILEJIT_API GemmArgs {
  Tensor a;    ///< [M, K]
  Tensor b;    ///< [N, K]
  Tensor out;  ///< [M, N], row-major
};

/// What is fixed about `out = a · bᵀ` from one call to the next. M and the batch count are not.
struct TILEJIT_API Gemm {
  using Args = GemmArgs;

  int64_t n = 0;
  int64_t k = 0;
  DType dtype = DType::bf16;                      ///< Of `a` and `b`: bf16 or f16.
  std::optional<DType> out_dtype = std::nullopt;  ///< `dtype` (the default) or f32.
  Major a_major = Major::row;
  Major b_major = Major::row;
  int sm_budget = 0;  ///< The number of SMs to choose tiles for and stay within. Zero means all.
};

}  // namespace tilejit
