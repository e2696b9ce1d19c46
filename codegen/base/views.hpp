#pragma once

// What every op needs to know of the tensors that it is given. None of it allocates.

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "tilejit/tensor.hpp"

namespace tilejit {

/// The most bytes that a tensor may span, and the most elements that it may have.
inline constexpr int64_t kMaxSpan = int64_t{1} << 40;

/// Such as "[4, 8] with strides [8, 1]".
std::string describe(const Tensor& tensor);

/// Refuses a tensor with a negative extent, or too many elements.
void check_extents(std::string_view op, std::string_view name, const Tensor& tensor);

/// Also refuses one that spans too much, or with elements at a null or
/// misaligned address. The other functions here take tensors that passed.
void check_view(std::string_view op, std::string_view name, const Tensor& tensor);

inline bool is_empty(const Tensor& tensor) {
  return std::ranges::any_of(tensor.extents(), [](int64_t extent) { return extent == 0; });
}

int64_t element_count(const Tensor& tensor);

/// The extent of a dimension, counted from the end: 0 is a matrix's columns. A dimension that the
/// tensor lacks has an extent of 1.
inline int64_t extent_at(const Tensor& tensor, int from_end) {
  return from_end < tensor.rank() ? tensor.extents()[tensor.rank() - 1 - from_end] : 1;
}

/// Zero for a dimension with one element or none, whose stride does not matter.
inline int64_t stride_at(const Tensor& tensor, int from_end) {
  return extent_at(tensor, from_end) > 1 ? tensor.strides()[tensor.rank() - 1 - from_end] : 0;
}

/// Whether each row, or each column, is contiguous.
bool has_major(const Tensor& tensor, Major major);

/// For a row-major batch of matrices: whether every row starts at a multiple of 16 bytes and ends
/// before the next one does, as TMA needs.
bool has_aligned_rows(const Tensor& tensor);

/// Whether the elements lie one after another, in row-major order.
bool is_packed(const Tensor& tensor);

/// Whether the two tensors have the same elements at the same addresses, as in an in-place call.
bool coincide(const Tensor& x, const Tensor& y);

/// Refuses an output whose elements may share memory with each other.
void check_distinct(std::string_view op, std::string_view name, const Tensor& out);

/// Whether two tensors may share memory. It is conservative: it may say yes for tensors that
/// interleave other than as slices of one buffer.
bool may_overlap(const Tensor& x, const Tensor& y);

/// Refuses an output that may overlap another operand.
void check_apart(std::string_view op, std::string_view name, const Tensor& out,
                 std::string_view other_name, const Tensor& other);

}  // namespace tilejit
