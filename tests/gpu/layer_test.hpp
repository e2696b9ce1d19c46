#pragma once

// Operands for the tests of the ops between a layer's GEMMs.

#include <algorithm>
#include <deque>
#include <numeric>

#include "codegen/base/views.hpp"
#include "tests/gpu/gpu_test.hpp"
#include "tests/seeded.hpp"
#include "verify/layer_checks.hpp"

namespace tilejit {

/// Owns the memory of the tensors that it makes.
class Arena {
 public:
  /// It is poison, and so are the gap after each row and the bands round it.
  Tensor matrix(DType dtype, int64_t rows, int64_t columns, int64_t gap = 0, int64_t offset = 0) {
    const Placement placement = {.pitch = columns + gap, .offset = offset};
    return rows_of(matrices_.emplace_back(dtype, 1, rows, columns, placement).tensor(), 0, rows);
  }

  Tensor vector(DType dtype, int64_t length, const Pattern& pattern) {
    return filled({matrix(dtype, 1, length).data(), dtype, {length}}, pattern);
  }

  template <class T>
  Tensor copy_of(const std::vector<T>& values, DType dtype, const Coord& shape) {
    const Tensor tensor(matrix(dtype, 1, shape.product()).data(), dtype, shape);
    Buffer::copy(tensor.data(), values.data(), values.size() * sizeof(T));
    return tensor;
  }

  Tensor table(const std::vector<int32_t>& entries, DType dtype = DType::i32) {
    const Coord shape = {std::ssize(entries)};
    if (dtype == DType::i32) return copy_of(entries, dtype, shape);
    return copy_of(std::vector<int64_t>(entries.begin(), entries.end()), dtype, shape);
  }

  static Tensor filled(const Tensor& tensor, const Pattern& pattern) {
    verify::fill(tensor, pattern);
    return tensor;
  }

  bool guards_are_intact() const {
    return std::ranges::all_of(matrices_, &Matrix::guards_are_intact);
  }

 private:
  std::deque<Matrix> matrices_;
};

/// Some of the heads that a matrix's columns hold.
inline Tensor heads_in(const Tensor& matrix, int64_t first, int64_t count, int64_t head_size) {
  return {static_cast<std::byte*>(matrix.data()) + first * head_size * size_of(matrix.dtype()),
          matrix.dtype(),
          {extent_at(matrix, 1), count, head_size},
          {stride_at(matrix, 1), head_size, 1}};
}

/// The ways in which engines lay a cache out. vLLM has each key beside its value.
enum class CacheOrder { slots_outside, heads_outside, beside_values };

/// The keys' half or the values' of a matrix with a row for each page.
inline Tensor cache_in(const Tensor& matrix, int half, CacheOrder order, int64_t kv_heads,
                       int64_t head_size) {
  const int64_t page_size = extent_at(matrix, 0) / (2 * kv_heads * head_size);
  const int64_t step = order == CacheOrder::beside_values ? 2 * head_size : head_size;
  const int64_t start = order == CacheOrder::beside_values ? head_size : extent_at(matrix, 0) / 2;
  const bool are_heads_outside = order == CacheOrder::heads_outside;
  return {static_cast<std::byte*>(matrix.data()) + half * start * size_of(matrix.dtype()),
          matrix.dtype(),
          {extent_at(matrix, 1), page_size, kv_heads, head_size},
          {stride_at(matrix, 1), are_heads_outside ? step : kv_heads * step,
           are_heads_outside ? page_size * step : step, 1}};
}

inline CacheOrder any_order(Seeded& random) {
  return random.pick(
      {CacheOrder::slots_outside, CacheOrder::heads_outside, CacheOrder::beside_values});
}

/// The numbers below `count`.
inline std::vector<int32_t> shuffled(int64_t count, Seeded& random) {
  std::vector<int32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  for (int64_t i = 1; i < count; ++i) std::swap(numbers[i], numbers[random.between(0, i)]);
  return numbers;
}

inline LaunchOptions any_options(Seeded& random) {
  return {.sm_budget = random.pick({0, 0, 1, 7}),
          .overlap = random.pick({true, true, false}),
          .constant_weights = random.pick({true, false})};
}

}  // namespace tilejit
