#include "codegen/ops/gemm/problem/trial.hpp"

#include <numeric>
#include <random>

#include "codegen/base/arithmetic.hpp"

namespace tilejit::gemm {
namespace {

Tensor padded_matrices(DType dtype, int64_t count, int64_t rows, int64_t columns, Major major,
                       int line_alignment) {
  if (major == Major::column)
    return padded_matrices(dtype, count, columns, rows, Major::row, line_alignment).transposed();
  const int64_t pitch = round_up(columns, std::max(line_alignment / size_of(dtype), 1));
  return {nullptr, dtype, {count, rows, columns}, {rows * pitch, pitch, 1}};
}

Tensor trial_tensor(const OperandSpec& spec, const Sizes& sizes, int line_alignment) {
  std::vector<int64_t> extents = {spec.matrices(sizes)};
  for (const Extent& extent : spec.extents) extents.push_back(sizes.of(extent));
  if (spec.kind == OperandSpec::Kind::values && !spec.is(Side::out)) {
    return padded_matrices(spec.dtype, extents[0], extents[1], extents[2],
                           spec.major.value_or(Major::row), line_alignment);
  }
  // Scales for the rows of several matrices are a column for each.
  if (spec.kind == OperandSpec::Kind::scales && extents.size() == 2) extents.push_back(1);
  return {nullptr, spec.dtype, extents};
}

TrialOperand trial_routing(const OperandSpec& spec, const Sizes& sizes, Grouping grouping) {
  const bool is_sorted = grouping == Grouping::sorted;
  std::vector<int32_t> values(sizes.of(spec.extents[0]), is_sorted ? 0 : int32_t(sizes.m));
  if (grouping == Grouping::indexed) {
    for (int i = 0; i < std::ssize(values); ++i) values[i] = static_cast<int32_t>(i % sizes.groups);
  } else if (is_sorted) {
    std::mt19937 random;
    for (int64_t row = 0; row < sizes.m; ++row) ++values[1 + random() % sizes.groups];
    std::partial_sum(values.begin(), values.end(), values.begin());
  }
  return {spec.name, TrialOperand::Role::input, Tensor(nullptr, spec.dtype, {std::ssize(values)}),
          values};
}

TrialOperand::Role role_of(const OperandSpec& spec) {
  using enum TrialOperand::Role;
  return spec.is(Side::out) ? output : spec.is(Side::b) || spec.is(Side::b_up) ? weights : input;
}

}  // namespace

std::vector<TrialOperand> trial_operands(const OperandTable& table, int64_t batch, int64_t m,
                                         int line_alignment) {
  const Sizes sizes =
      table.sizes_with(m, table.grouping == Grouping::masked ? table.groups : batch);
  std::vector<TrialOperand> operands;
  operands.reserve(table.specs.size());
  for (const OperandSpec& spec : table.specs) {
    operands.push_back(
        spec.kind == OperandSpec::Kind::routing
            ? trial_routing(spec, sizes, table.grouping)
            : TrialOperand{spec.name, role_of(spec), trial_tensor(spec, sizes, line_alignment)});
  }
  return operands;
}

}  // namespace tilejit::gemm
