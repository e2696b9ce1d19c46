#include "codegen/gemm/trial.hpp"

#include <numeric>
#include <random>

#include "codegen/arithmetic.hpp"
#include "codegen/gemm/variant.hpp"
#include "templates/gemm/params.cuh"

namespace tilejit::gemm {
namespace {

using Role = TrialOperand::Role;

/// `run` is what a line is padded to a multiple of.
Tensor matrices(DType dtype, int64_t count, int64_t rows, int64_t columns, Major major = Major::row,
                int run = 1) {
  if (major == Major::column)
    return matrices(dtype, count, columns, rows, Major::row, run).transposed();
  const int64_t pitch = round_up(columns, run);
  return {nullptr, dtype, {count, rows, columns}, {rows * pitch, pitch, 1}};
}

Tensor scales_of(const Gemm& problem, int64_t count, int64_t rows, int64_t rows_in_block) {
  if (problem.scaling == Scaling::tensor) return {nullptr, DType::f32, {1}};
  if (problem.scaling == Scaling::row) return matrices(DType::f32, count, rows, 1);
  return matrices(DType::f32, count, ceil_div(rows, rows_in_block),
                  ceil_div(problem.k, kScaleBlock));
}

TrialOperand routing_of(const Gemm& problem, int64_t m) {
  const bool is_sorted = problem.grouping == Grouping::sorted;
  std::vector<int32_t> table(problem.groups + (is_sorted ? 1 : 0), is_sorted ? 0 : int32_t(m));
  if (is_sorted) {
    std::mt19937 random;
    for (int64_t row = 0; row < m; ++row) ++table[1 + random() % problem.groups];
    std::partial_sum(table.begin(), table.end(), table.begin());
  }
  return {is_sorted ? "offsets" : "counts", Role::input,
          Tensor(nullptr, DType::i32, {std::ssize(table)}), table};
}

Tensor tensor_of(const EpilogueOperand& operand, const Gemm& problem, int64_t m) {
  using enum EpilogueOperand::Kind;
  const DType dtype = dtype_of(operand, problem);
  if (operand.kind == matrix) return matrices(dtype, 1, m, problem.n);
  return {nullptr, dtype, {operand.kind == row ? problem.n : operand.kind == column ? m : 1}};
}

}  // namespace

std::vector<TrialOperand> trial_operands(const Gemm& problem, int64_t batch, int64_t m) {
  const Variant variant = variant_of(problem);
  const int64_t weights = variant.is_grouped() ? problem.groups : batch;
  if (problem.grouping == Grouping::masked) batch = problem.groups;
  const int run = variant.needs_hopper() ? 16 : 1;
  const Tensor b = matrices(variant.b_dtype, weights, problem.n, problem.k, variant.b_major, run);
  std::vector<TrialOperand> operands = {
      {"a", Role::input, matrices(variant.dtype, batch, m, problem.k, variant.a_major, run)},
      {"b", Role::weights, b},
      {"out", Role::output, matrices(variant.out_dtype, batch, m, problem.n)}};
  if (variant.matrices > 1) operands.push_back({"b_up", Role::weights, b});
  if (is_fp8(variant.dtype)) {
    const Tensor b_scales = scales_of(problem, weights, problem.n, kScaleBlock);
    operands.push_back({"a_scales", Role::input, scales_of(problem, batch, m, 1)});
    operands.push_back({"b_scales", Role::weights, b_scales});
    if (variant.matrices > 1) operands.push_back({"b_up_scales", Role::weights, b_scales});
  }
  if (is_fp8(variant.out_dtype)) {
    operands.push_back({"out_scales", Role::output,
                        matrices(DType::f32, batch, m, ceil_div(problem.n, kScaleBlock))});
  }
  if (variant.is_grouped()) operands.push_back(routing_of(problem, m));
  for (const EpilogueOperand& operand : problem.operands)
    operands.push_back({operand.name, Role::input, tensor_of(operand, problem, m)});
  return operands;
}

}  // namespace tilejit::gemm
