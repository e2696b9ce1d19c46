#pragma once

// The table of a problem's operands. Checking a call, binding it to a kernel's arguments and making
// up operands for the tuner all go by it.

#include <cstdint>
#include <string>
#include <vector>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include "codegen/base/views.hpp"
#include "codegen/ops/gemm/problem/variant.hpp"

namespace tilejit::gemm {

/// The matrices of the product. `b_up` is there only if the epilogue is gated.
enum class Side { a, b, b_up, out };
inline constexpr int kSides = 4;

/// One extent of an operand: one of the call's sizes, divided by `per` and rounded up, plus `more`.
struct Extent {
  enum Axis { one, m, n, k, groups, packed, batch };

  Axis axis = one;
  int per = 1;
  int more = 0;
};

struct Sizes {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t groups = 0;  ///< Zero if there is no grouping.
  int64_t batch = 1;   ///< How many matrices `out` has.
  int64_t packed = 0;  ///< The bytes in a matrix of packed weights.

  int64_t of(const Extent& extent) const;
};

struct OperandSpec {
  enum class Kind { values, packed, scales, routing, of_epilogue };

  std::string name;
  Kind kind = Kind::values;
  int index = 0;  ///< Its `Side`, or its place among the epilogue's operands.
  DType dtype = DType::f32;

  /// Its shape for one matrix. All but the routing may have a dimension for the matrices in front.
  llvm::SmallVector<Extent, 2> extents{};

  /// With groups, whether that dimension counts the groups rather than the matrices of `out`.
  bool is_per_group = false;

  std::optional<Major> major = std::nullopt;  ///< If it cannot have any strides.

  bool is(Side side) const { return kind < Kind::routing && index == static_cast<int>(side); }
  bool is_matrix_of_epilogue() const { return kind == Kind::of_epilogue && extents.size() == 2; }
  bool may_be_number() const { return kind == Kind::of_epilogue && extents.empty(); }

  /// The length of its leading dimension, unless one matrix serves all.
  int64_t matrices(const Sizes& sizes) const {
    return is_per_group && sizes.groups > 0 ? sizes.groups : sizes.batch;
  }

  /// The extents that this tensor is read by. They are `extents`, except that scales which cover
  /// whole rows have several spellings, and may be one for each matrix instead.
  llvm::SmallVector<Extent, 2> extents_as(const Tensor& given, const Sizes& sizes) const;
};

/// The operands that a problem has. The values of `a` come first.
struct OperandTable {
  OperandTable(const Gemm& problem, const Variant& variant);

  Sizes sizes_with(int64_t m, int64_t batch) const {
    return {m, n, k, groups, batch, packed_bytes};
  }

  int64_t n;
  int64_t k;
  int64_t groups;
  int64_t packed_bytes = 0;
  Grouping grouping;
  ScaleFormat scale_fmt;
  std::vector<OperandSpec> specs;
};

/// Whether the tensor has these extents, perhaps with 1 or `matrices` in front of them.
bool has_shape(const Tensor& tensor, llvm::ArrayRef<int64_t> extents, int64_t matrices);

/// Such as "[M, ⌈K/128⌉]".
std::string letters_of(llvm::ArrayRef<Extent> extents);

}  // namespace tilejit::gemm
