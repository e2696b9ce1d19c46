#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "tilejit/operand.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// `boolean` counts as unsigned.
enum class NumberKind { signed_integer, unsigned_integer, real, complex };

NumberKind kind_of(DType dtype);

inline bool is_integer(DType dtype) { return kind_of(dtype) < NumberKind::real; }

/// The dtype of a complex number's parts; any other is its own part.
DType part_of(DType dtype);

/// The unsigned integer of the same size.
DType bits_of(DType dtype);

/// The dtype as plain CUDA spells it, or nothing if only tilejit's templates define it. In those,
/// `name_of` is every dtype's name.
std::string_view builtin_name_of(DType dtype);

/// The bytes of one element, low word first.
using Element = std::array<uint64_t, 2>;

/// A scalar in a dtype. Reals are rounded to the nearest; one that an integer dtype cannot hold
/// exactly is refused, as the operand `name` of `op`.
Element element_of(const Scalar& scalar, DType dtype, std::string_view op, std::string_view name);

}  // namespace tilejit
