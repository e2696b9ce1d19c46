#pragma once

#include <array>

#include "codegen/base/call.hpp"
#include "templates/fill/params.cuh"
#include "tilejit/fill.hpp"

namespace tilejit::fill {

/// In the order of `Pattern`'s alternatives.
enum class Kind { uniform, cyclic, normal, constant };
inline constexpr std::array<std::string_view, 4> kKinds = {"uniform", "cyclic", "normal",
                                                           "constant"};

inline Kind kind_of(const Pattern& pattern) { return static_cast<Kind>(pattern.index()); }

/// What reals are computed in.
inline DType real_for(DType dtype) {
  return part_of(dtype) == DType::f64 ? DType::f64 : DType::f32;
}

/// The unsigned integer that each part of an element is drawn from.
DType drawn_bits(DType dtype, Kind kind);

/// A call's operands. Those that the pattern does not have are left empty.
std::array<Operand, 4> operands_of(const FillArgs& args);

/// Checks a call, and returns its pattern's arguments.
FillParams checked_params(const Call& call, DType dtype, Kind kind);

}  // namespace tilejit::fill
