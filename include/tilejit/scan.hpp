#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tilejit/export.h"
#include "tilejit/operand.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit {

struct TILEJIT_API ScanArgs {
  Tensor in;   ///< One array, or a matrix each of whose rows is scanned.
  Tensor out;  ///< Of the same shape. It may be `in` itself.

  /// Makes the scan exclusive: each row of `out` starts with this value.
  std::optional<Scalar> initial = std::nullopt;

  /// At least `Plan::workspace_bytes`. Without it, what is needed comes from the stream's pool.
  Tensor workspace{};
};

/// `out[i]` is `in[0]` to `in[i]`, combined in that order.
struct TILEJIT_API Scan {
  using Args = ScanArgs;

  enum class Operator { sum, product, min, max, custom };

  DType dtype = DType::i32;

  /// Default: `dtype`, or i32 for bool.
  std::optional<DType> out_dtype = std::nullopt;

  /// Default: `out_dtype`, or f32 if that is a 16-bit float.
  std::optional<DType> accumulator = std::nullopt;

  Operator combine = Operator::sum;

  /// For `custom`: the body of an associative `T combine(T a, T b)`, where `a` comes before `b`.
  std::string body{};

  /// The most elements of a row that one launch takes.
  int64_t split = int64_t{1} << 31;
};

}  // namespace tilejit
