#pragma once

#include <string>

#include "codegen/base/packing.hpp"
#include "codegen/ops/gemm/problem/problem.hpp"

namespace tilejit::gemm {

/// The part of a problem that kernels are compiled for. The sizes are all launch arguments, so
/// every problem of one variant draws on the same kernels.
struct Variant : Formats {
  Major a_major = Major::row;
  Major b_major = Major::row;
  Grouping grouping = Grouping::none;
  int matrices = 1;  ///< How many matrices of weights there are. A gated epilogue has two.
  int parts = 1;     ///< Of K, which are summed apart and then added in their order.

  /// The source of the struct `Formula`, or nothing if the sums are stored as they are.
  std::string formula{};
  bool reads_matrices = false;  ///< Whether the formula has an operand of shape [M, N].

  /// Whether only the device knows which weights a tile takes.
  bool is_routed() const { return grouping != Grouping::none; }

  /// Whether only the device knows how many tiles there are, too.
  bool is_grouped() const { return grouping == Grouping::sorted || grouping == Grouping::masked; }

  bool has_scales() const { return a.is_scaled() || b.is_scaled() || out.is_scaled(); }

  /// Whether the tensor cores take both inputs as they are stored.
  bool has_native_inputs() const { return !b.is_packed() && a.element.bits == b.element.bits; }

  Packing packing() const { return packing_of(b, a.dtype()); }  ///< If the weights are packed.

  /// Whether a kernel is passed scales, or operands for its formula.
  bool has_tables() const { return (has_scales() && !b.is_packed()) || !formula.empty(); }

  bool is_plain() const { return !has_scales() && formula.empty() && !is_routed(); }

  friend auto operator<=>(const Variant&, const Variant&) = default;
};

/// The problem with its epilogue's operands in the order that the epilogue first names them, and
/// with no dtype stated that is the default. Kernels and tuning records go by this form, so that
/// the way in which a caller lists the operands makes no difference.
Gemm in_order_of_use(Gemm problem);

/// Refuses a problem that `check_problem` or `parse_formula` does.
Variant variant_of(const Gemm& stated);

}  // namespace tilejit::gemm
