#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/gpu.hpp"
#include "tilejit/copy.hpp"

namespace tilejit::harness {

/// Random bits, which for bool are 0 or 1.
void fill_random_bits(const Buffer& buffer, DType dtype);

/// What is wrong with `dst` as a copy of `src`, or nothing. Where dtypes differ, the tensors lie in
/// these buffers, which are checked on the host.
std::optional<std::string> check_copy(const CopyArgs& args, const Buffer& from, const Buffer& to);

/// A packed random tensor, seen in another order, and a packed one to copy it to.
class CopyData {
 public:
  using Call = std::function<void(const CopyArgs&)>;

  /// An empty `order` leaves the dimensions as they are.
  CopyData(const Copy& problem, std::vector<int64_t> shape, std::vector<int64_t> order);

  /// Read and written by one call.
  int64_t bytes() const { return static_cast<int64_t>(from_.size() + to_.size()) / copies_; }

  std::optional<std::string> check(const Call& call) const;
  double microseconds(const Call& call) const;

 private:
  CopyArgs args(int copy) const;

  DType dtype_;
  DType out_dtype_;
  std::vector<int64_t> shape_;
  std::vector<int64_t> order_;
  int copies_;
  Buffer from_;
  Buffer to_;
};

}  // namespace tilejit::harness
