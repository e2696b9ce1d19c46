#pragma once

// A GEMM problem: its defaults, its rules and its JSON.

#include <array>
#include <string_view>

#include "codegen/fields.hpp"
#include "tilejit/gemm.hpp"

namespace tilejit::gemm {

/// The largest M, N, K and batch count.
inline constexpr int64_t kMaxExtent = int64_t{1} << 30;

/// In the order of their enums.
inline constexpr std::array<std::string_view, 3> kScalings = {"tensor", "row", "block"};
inline constexpr std::array<std::string_view, 3> kGroupings = {"none", "sorted", "masked"};
inline constexpr std::array<std::string_view, 4> kOperandKinds = {"scalar", "row", "column",
                                                                  "matrix"};

inline bool is_fp8(DType dtype) { return dtype == DType::e4m3 || dtype == DType::e5m2; }

DType out_dtype_of(const Gemm& problem);
DType dtype_of(const EpilogueOperand& operand, const Gemm& problem);

/// Refuses a problem that no call could match, but leaves its epilogue to `parse_formula`.
void check_problem(const Gemm& problem);

/// Refuses a size outside 0 to `kMaxExtent`.
void check_extent(std::string_view name, int64_t extent);

/// Refuses a range of M that descends or passes those limits, unless it stands for every size.
Range checked_range(Range m);

/// Refuses sizes at which a matrix, or the whole output, would pass the limit on a tensor's bytes.
void check_spans(const Gemm& problem, int64_t batch, int64_t m);

Fields fields_of(const Json& object);
Gemm problem_of(const Json& object);

/// It leaves out what is the default.
Json entry_of(const Gemm& problem, Range m);

}  // namespace tilejit::gemm
