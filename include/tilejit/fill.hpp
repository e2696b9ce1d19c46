#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "tilejit/export.h"
#include "tilejit/operand.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit {

// An element's value depends only on the pattern and on its index, counted in row-major order.

/// From `min` to `max`, both included. The defaults are an integer's whole range, or 0 and 1.
struct Uniform {
  uint64_t seed = 0;
  std::optional<Scalar> min = std::nullopt;
  std::optional<Scalar> max = std::nullopt;
};

/// Element i is i mod n.
struct Cyclic {
  int64_t n = 0;
};

/// For real and complex dtypes.
struct Normal {
  uint64_t seed = 0;
  double mean = 0;
  double stddev = 1;
};

struct Constant {
  Scalar value = 0;
};

using Pattern = std::variant<Uniform, Cyclic, Normal, Constant>;

struct TILEJIT_API FillArgs {
  Tensor out;  ///< With any strides.
  Pattern pattern;
};

struct TILEJIT_API Fill {
  using Args = FillArgs;

  DType dtype = DType::f32;

  /// Only the kind of pattern is part of the problem. Each call gives its own parameters.
  Pattern pattern{};
};

/// Fills a packed tensor in host memory with the bits that the GPU gives. Needs no GPU. It refuses
/// `Normal`, whose bits depend on the GPU's logarithm.
TILEJIT_API void fill_on_host(const Tensor& out, const Pattern& pattern);

}  // namespace tilejit
