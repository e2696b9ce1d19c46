#pragma once

// The defaults and the rules of a GEMM problem.

#include <string_view>

#include "codegen/base/format.hpp"
#include "tilejit/gemm.hpp"
#include "tilejit/launch.hpp"

namespace tilejit::gemm {

/// The largest M, N, K and batch count.
inline constexpr int64_t kMaxExtent = int64_t{1} << 30;

struct Formats {
  Format a = format_of(Format::activations, DType::bf16);
  Format b = format_of(Format::weights, DType::bf16);
  Format out = format_of(Format::output, DType::bf16);

  friend auto operator<=>(const Formats&, const Formats&) = default;
};

/// Refuses dtypes, a scaling or orders that no formats have together.
Formats formats_of(const Gemm& problem);

/// Whether `a` and `b` come with scales. The problem need not have been checked.
bool has_scaled_inputs(const Gemm& problem);

DType default_out_dtype(const Gemm& problem);
DType out_dtype_of(const Gemm& problem);
DType dtype_of(const EpilogueOperand& operand, const Gemm& problem);

/// Refuses sizes, groups and epilogue operands that no call could match.
void check_problem(const Gemm& problem);

/// Refuses a size outside 0 to `kMaxExtent`.
void check_extent(std::string_view name, int64_t extent);

/// Refuses a range of M that descends or passes those limits, unless it stands for every size.
Range checked_range(Range m);

}  // namespace tilejit::gemm
