#pragma once

#include <cstddef>
#include <initializer_list>
#include <vector>

#include "tilejit/tensor.hpp"

namespace tilejit::verify {

/// A copy of a tensor with no negative stride, from the GPU.
class HostCopy {
 public:
  explicit HostCopy(const Tensor& tensor);

  /// False for a `Tensor()`.
  bool is_given() const { return tensor_.data() != nullptr; }

  /// Rows are counted through all the dimensions but the last.
  const std::byte* element(int64_t row, int64_t column) const;
  float value(int64_t row, int64_t column) const;
  std::vector<double> row(int64_t row) const;

  /// An element of a tensor of rank 1, or its only element, or `absent` if it is not given.
  double at(int64_t index, double absent) const;

 private:
  Tensor tensor_;
  std::vector<std::byte> bytes_;
};

/// The most by which rounding to this dtype moves a number of this size.
double rounding_error(double value, DType dtype);

}  // namespace tilejit::verify
