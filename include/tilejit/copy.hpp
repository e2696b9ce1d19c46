#pragma once

#include <optional>

#include "tilejit/export.h"
#include "tilejit/tensor.hpp"

namespace tilejit {

struct TILEJIT_API CopyArgs {
  Tensor src;  ///< Of the shape of `dst`, or one that broadcasts to it as in NumPy.
  Tensor dst;
};

/// A copy between any two strided tensors. Shapes and strides may differ from call to call.
struct TILEJIT_API Copy {
  using Args = CopyArgs;

  DType dtype = DType::bf16;                      ///< Of `src`.
  std::optional<DType> out_dtype = std::nullopt;  ///< Of `dst`. Default: `dtype`.
};

}  // namespace tilejit
