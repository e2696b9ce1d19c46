#pragma once

#include <llvm/ADT/SmallVector.h>

#include "codegen/ops/copy/specs.hpp"
#include "templates/copy/params.cuh"
#include "tilejit/tensor.hpp"

namespace tilejit::copy {

struct Dimension {
  int64_t extent;
  int64_t from_stride;
  int64_t to_stride;
};

/// A copy with as few dimensions as its two layouts allow, and the kernel that suits them.
struct Walk {
  Kernel kernel = Kernel::elements;
  const void* from = nullptr;
  void* to = nullptr;
  int64_t from_start = 0;  ///< In elements. Dimensions are walked up through `to`'s memory.
  int64_t to_start = 0;

  /// Fastest first. For a transpose, the first is contiguous in `from` and the second in `to`.
  llvm::SmallVector<Dimension, kMaxRank> dimensions{};
};

/// For tensors that are not empty, and of which `src` broadcasts to `dst`.
Walk plan_walk(const Tensor& src, const Tensor& dst, const Types& types);

/// The kernel's arguments, for units of these lengths along the first two dimensions.
CopyParams params_of(const Walk& walk, int64_t first_length, int64_t second_length);

}  // namespace tilejit::copy
