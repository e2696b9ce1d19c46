#pragma once

#include <string>

#include "codegen/gemm/problem.hpp"

namespace tilejit::gemm {

/// The part of a problem that kernels are compiled for. The sizes are all launch arguments, so
/// every problem of one variant draws on the same kernels.
struct Variant {
  DType dtype = DType::bf16;
  DType out_dtype = DType::bf16;
  Major a_major = Major::row;
  Major b_major = Major::row;
  DType b_dtype = dtype;
  Scaling scaling = Scaling::tensor;
  Grouping grouping = Grouping::none;
  int matrices = 1;  ///< Of weights. A gated epilogue has two.

  /// The source of the struct Formula, or nothing if the sums are stored as they are.
  std::string formula{};
  bool reads_matrices = false;

  bool is_grouped() const { return grouping != Grouping::none; }
  bool has_block_scales() const { return scaling == Scaling::block; }
  bool needs_hopper() const { return is_fp8(dtype) || is_fp8(out_dtype); }
  bool is_plain() const { return !needs_hopper() && formula.empty() && !is_grouped(); }

  friend auto operator<=>(const Variant&, const Variant&) = default;
};

/// Refuses a problem that `check_problem` or `parse_formula` does.
Variant variant_of(const Gemm& problem);

}  // namespace tilejit::gemm
