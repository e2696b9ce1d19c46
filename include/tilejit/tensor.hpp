#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "tilejit/export.h"

namespace tilejit {

/// `e4m3` and `e5m2` are the two FP8 types. A complex number is two of its part, real first.
enum class DType {
  bf16,
  f16,
  f32,
  f64,
  e4m3,
  e5m2,
  i8,
  i16,
  i32,
  i64,
  i128,
  u8,
  u16,
  u32,
  u64,
  u128,
  boolean,    ///< "bool"
  character,  ///< "char", which is signed.
  complex_bf16,
  complex_f16,
  complex_f32,
  complex_f64,
};

TILEJIT_API std::string_view name_of(DType dtype);
TILEJIT_API int size_of(DType dtype);

/// Reads "bf16" and its common spellings, such as "BF16", "bfloat16" and "torch.bfloat16".
TILEJIT_API DType parse_dtype(std::string_view name);

/// Which dimension of a matrix is contiguous: in a row-major matrix, each row is.
enum class Major { row, column };

inline constexpr int kMaxRank = 8;

/// A view of device memory that the caller owns. Dimensions are outermost first, and strides count
/// elements.
///
///     Tensor(x, DType::bf16, {m, k})              // packed rows
///     Tensor(x, DType::bf16, {m, k}, {pitch, 1})  // padded rows
///     Tensor(x, DType::bf16, {k, m}).transposed() // column-major, m by k
class TILEJIT_API Tensor {
 public:
  /// No tensor: what an operand is until it is given.
  Tensor() = default;

  /// With no strides, the tensor is packed and its last dimension is contiguous.
  Tensor(const void* data, DType dtype, std::span<const int64_t> extents,
         std::span<const int64_t> strides = {});
  Tensor(const void* data, DType dtype, std::initializer_list<int64_t> extents,
         std::initializer_list<int64_t> strides = {})
      : Tensor(data, dtype, std::span(extents), std::span(strides)) {}

  void* data() const { return data_; }
  DType dtype() const { return dtype_; }
  int rank() const { return rank_; }
  std::span<const int64_t> extents() const { return std::span(extents_).first(rank_); }
  std::span<const int64_t> strides() const { return std::span(strides_).first(rank_); }

  /// The same memory with the last two dimensions swapped.
  Tensor transposed() const;

  /// The same memory with dimension `order[i]` as dimension `i`.
  Tensor permuted(std::span<const int64_t> order) const;
  Tensor permuted(std::initializer_list<int64_t> order) const { return permuted(std::span(order)); }

 private:
  void* data_ = nullptr;
  DType dtype_ = DType::f32;
  int rank_ = 0;
  std::array<int64_t, kMaxRank> extents_{};
  std::array<int64_t, kMaxRank> strides_{};
};

}  // namespace tilejit
