#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/gpu.hpp"
#include "tilejit/fill.hpp"
#include "tilejit/gemm.hpp"

namespace tilejit::harness {

/// Where a matrix's elements lie in its buffer, beyond being packed.
struct Placement {
  Major major = Major::row;
  int64_t pitch = 0;   ///< Zero for packed lines.
  int64_t offset = 0;  ///< Elements past an aligned address.
  int64_t batch_gap = 0;
};

/// A batch of matrices on the GPU. Every byte round and between its elements is poison, which reads
/// as NaN, and so is every element until it is written.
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

/// By tilejit's own fill, in the GPU's stream.
void fill(const Tensor& tensor, const Pattern& pattern);

/// What is wrong with `out`, or nothing if each element is within its bound of the float64 result.
std::optional<std::string> check_gemm(const GemmArgs& args);

/// A problem's operands, packed and random, with enough copies of the weights that a graph which
/// goes round them gets no help from L2.
class GemmData {
 public:
  GemmData(const Gemm& problem, int64_t m, int64_t batch = 1);

  /// The operands of the call with this number.
  GemmArgs args(int call = 0) const;

  /// The median time of one call in a graph of at least 10 that goes round the weights.
  double microseconds(const std::function<void(const GemmArgs&)>& call, int replays = 5) const;

  /// Poisons the output, makes one call and checks it.
  std::optional<std::string> check(const std::function<void(const GemmArgs&)>& call) const;

 private:
  int64_t batch_;
  int copies_;
  Matrix a_;
  Matrix b_;
  Matrix out_;
};

}  // namespace tilejit::harness
