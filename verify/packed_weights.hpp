#pragma once

// Random packed weights, and the 16-bit matrices that they stand for.

#include "tilejit/pack.hpp"
#include "verify/data.hpp"

namespace tilejit::verify {

/// One matrix's tensors, as compressed-tensors stores them. The weights are about `magnitude` in
/// size. Global scales are powers of two, so that it makes no difference when they are applied.
class RandomCheckpoint {
 public:
  RandomCheckpoint(const Unpack& weights, uint64_t seed, double magnitude);

  const Pack& problem() const { return problem_; }
  PackArgs args(const Tensor& out) const;

 private:
  Tensor add(DType dtype, int64_t rows, int64_t columns, const Pattern& pattern);

  Pack problem_;
  PackArgs args_;
  std::vector<Matrix> tensors_;
};

/// Returns a stack [count, bytes] of different matrices, whose memory `owner` keeps.
Tensor add_packed(std::vector<Matrix>& owner, const Unpack& weights, int64_t count, uint64_t seed,
                  double magnitude, bool has_guards = true);

/// Of one packed matrix or a stack.
Matrix unpacked(const Unpack& weights, const Tensor& packed);

}  // namespace tilejit::verify
