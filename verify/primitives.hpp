#pragma once

// Random operands for scans, sorts and fills, and checks of their results on the host.

#include <optional>
#include <string>

#include "tilejit/coord.hpp"
#include "tilejit/runtime.hpp"
#include "verify/gpu.hpp"

namespace tilejit::verify {

/// Enough copies of a packed tensor that a graph which cycles through them never finds one in L2.
class Rotation {
 public:
  Rotation(DType dtype, const Coord& shape, int copies);

  Tensor at(int copy) const;
  Tensor all() const;

 private:
  DType dtype_;
  Coord shape_;
  Buffer buffer_;
  int copies_;
};

/// Overwrites a tensor of rank 1, so that a result that is not written is wrong.
void spoil(const Tensor& tensor);

Tensor bytes_of(const Buffer& buffer);

/// The bytes of a tensor whose rows are contiguous, packed.
std::vector<std::byte> download(const Tensor& tensor);

/// What is wrong with a scan of `in`, as it was before, or nothing. Integers are exact. A real is
/// within a bound on its roundings of the float64 result.
std::optional<std::string> check_scan(const Scan& problem, const std::vector<std::byte>& in,
                                      const ScanArgs& args);

/// Compares every output that is given with that of `std::stable_sort`.
std::optional<std::string> check_sort(const Sort& problem, const SortArgs& args);

/// Compares with the host's bits, or for a normal pattern the mean and variance with 0 and 1.
std::optional<std::string> check_fill(const Tensor& out, const Pattern& pattern);

}  // namespace tilejit::verify
