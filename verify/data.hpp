#pragma once

#include <cstdint>
#include <vector>

#include "tilejit/runtime.hpp"
#include "verify/gpu.hpp"

namespace tilejit::verify {

/// Where a matrix's elements lie in its buffer, beyond being packed.
struct Placement {
  Major major = Major::row;
  int64_t pitch = 0;   ///< Zero for packed lines.
  int64_t offset = 0;  ///< Elements past an aligned address.
  int64_t batch_gap = 0;
  bool has_guards = true;  ///< Whether there are guard regions of poison before and after it.
};

/// A batch of matrices on the GPU. Every byte around and between its elements is set to poison, a
/// bit pattern that reads as NaN. So is every element until it is written.
class Matrix {
 public:
  Matrix(DType dtype, int64_t batch, int64_t rows, int64_t columns,
         const Placement& placement = {});

  /// Of rank 3.
  const Tensor& tensor() const { return tensor_; }

  void poison() const;

  /// Every element's bits, in row-major order.
  std::vector<uint32_t> bits() const;

  /// Whether every byte that is not an element's is still poison.
  bool guards_are_intact() const;

 private:
  std::vector<size_t> byte_offsets() const;

  Buffer buffer_{0};
  Tensor tensor_;
};

/// The runtime that makes operands, apart from any that is being tested.
const Runtime& helper_runtime();

/// By tilejit's own fill, in the GPU's stream.
void fill(const Tensor& tensor, const Pattern& pattern);

}  // namespace tilejit::verify
