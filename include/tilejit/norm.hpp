#pragma once

#include <optional>

#include "tilejit/export.h"
#include "tilejit/gemm.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// All but `weight` and `bias` may have a leading batch dimension.
struct TILEJIT_API NormArgs {
  Tensor in;        ///< [M, N], row-major. N is at most 24,576.
  Tensor out;       ///< Of the same shape. It may be `in` itself.
  Tensor weight{};  ///< [N]
  Tensor bias{};    ///< [N]

  /// Like `in`. It becomes `residual + in`, and that sum is what is normalised.
  Tensor residual{};
  Tensor residual_out{};  ///< If it is given, it gets the sum, and `residual` is only read.

  Tensor scales{};  ///< Of an e4m3 `out`, as in `QuantizeArgs`.
  double epsilon = 1e-6;
};

/// Normalises each row.
struct TILEJIT_API Norm {
  using Args = NormArgs;

  enum class Kind {
    rms,    ///< `x / sqrt(mean(x²) + epsilon) * weight + bias`
    gemma,  ///< The same with `1 + weight`.
    layer,  ///< Like `rms`, after the row's mean has been subtracted.
  };

  DType dtype = DType::bf16;  ///< bf16 or f16.
  Kind kind = Kind::rms;

  /// With `row` or `block`, `out` and `scales` are what `Quantize` makes of the result.
  std::optional<Scaling> scaling = std::nullopt;
  ScaleFormat scale_fmt = ScaleFormat::f32;
};

}  // namespace tilejit
