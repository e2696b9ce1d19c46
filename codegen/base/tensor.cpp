#include "tilejit/tensor.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "codegen/base/refuse.hpp"

namespace tilejit {

Tensor::Tensor(const void* data, DType dtype, std::span<const int64_t> extents,
               std::span<const int64_t> strides)
    // One view type serves inputs and outputs, as in DLPack; ops never write through an input.
    : data_(const_cast<void*>(data)), dtype_(dtype), rank_(static_cast<int>(extents.size())) {
  if (extents.size() > kMaxRank) {
    refuse("tensor: {} extents were given, but the rank is at most {}", extents.size(), kMaxRank);
  }
  if (!strides.empty() && strides.size() != extents.size()) {
    refuse("tensor: {} extents need as many strides, not {}", extents.size(), strides.size());
  }
  std::ranges::copy(extents, extents_.begin());
  std::ranges::copy(strides, strides_.begin());
  if (!strides.empty()) return;
  // Absurd extents wrap here, and are refused by the op, which can name the argument.
  uint64_t packed = 1;
  for (int i = rank_ - 1; i >= 0; --i) {
    strides_[i] = static_cast<int64_t>(packed);
    packed *= static_cast<uint64_t>(std::max<int64_t>(extents_[i], 1));
  }
}

Tensor Tensor::transposed() const {
  if (rank_ < 2) refuse("tensor: transposed() needs rank 2 or more, not {}", rank_);
  Tensor result = *this;
  std::swap(result.extents_[rank_ - 2], result.extents_[rank_ - 1]);
  std::swap(result.strides_[rank_ - 2], result.strides_[rank_ - 1]);
  return result;
}

Tensor Tensor::permuted(std::span<const int64_t> order) const {
  constexpr std::array<int64_t, kMaxRank> kDimensions = {0, 1, 2, 3, 4, 5, 6, 7};
  if (!std::ranges::is_permutation(order, std::span(kDimensions).first(rank_))) {
    refuse("tensor: [{}] is no order of its {} dimensions", fmt::join(order, ", "), rank_);
  }
  Tensor result = *this;
  for (int i = 0; i < rank_; ++i) {
    result.extents_[i] = extents_[order[i]];
    result.strides_[i] = strides_[order[i]];
  }
  return result;
}

}  // namespace tilejit
