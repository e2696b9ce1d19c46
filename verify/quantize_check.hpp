#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tilejit/quantize.hpp"

namespace tilejit::verify {

/// A copy of a tensor of up to rank 3, with no negative stride, from the GPU.
class HostCopy {
 public:
  explicit HostCopy(const Tensor& tensor);

  /// Rows are counted through the whole batch.
  const std::byte* element(int64_t row, int64_t column) const;
  float value(int64_t row, int64_t column) const;

 private:
  Tensor tensor_;
  std::vector<std::byte> bytes_;
};

/// The scale of these values, by the formula in the manual.
float scale_of(std::span<const float> values, ScaleFormat format);

/// What is wrong with `out` and `scales`, or nothing if they have exactly that formula's bits. Of a
/// large tensor it reads rows at even steps.
std::optional<std::string> check_quantize(const Quantize& problem, const QuantizeArgs& args);

}  // namespace tilejit::verify
