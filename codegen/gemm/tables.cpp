#include "codegen/gemm/tables.hpp"

#include <algorithm>
#include <bit>

#include <fmt/ranges.h>
#include <llvm/ADT/SmallVector.h>

#include "codegen/arithmetic.hpp"
#include "codegen/views.hpp"

namespace tilejit::gemm {
namespace {

/// What a table has for each matrix, and for how many. One set may also serve them all.
struct TableShape {
  int64_t matrices;
  std::string_view letters;
  llvm::SmallVector<int64_t, 2> extents{};
};

/// The sizes of a call.
struct TableSizes {
  TableSizes(const Gemm& problem, const Tensor& out)
      : batch(extent_at(out, 2)),
        groups(problem.grouping == Grouping::none ? batch : problem.groups),
        m(extent_at(out, 1)) {}

  int64_t batch;
  int64_t groups;
  int64_t m;
};

TableShape shape_of_scales(const Gemm& problem, const TableSizes& sizes, bool is_of_a,
                           const Tensor& given) {
  const int64_t matrices = is_of_a ? sizes.batch : sizes.groups;
  const int64_t rows = is_of_a ? sizes.m : problem.n;
  if (problem.scaling == Scaling::block) {
    return {matrices,
            is_of_a ? "[M, ⌈K/128⌉]" : "[⌈N/128⌉, ⌈K/128⌉]",
            {is_of_a ? rows : ceil_div(rows, kScaleBlock), ceil_div(problem.k, kScaleBlock)}};
  }
  // Beside scales for the rows of one input, the other may have one for each matrix.
  if (extent_at(given, 0) == 1 && extent_at(given, 1) == 1) {
    return {matrices, "one element", llvm::SmallVector<int64_t, 2>(std::min(given.rank(), 2), 1)};
  }
  if (problem.scaling == Scaling::tensor) return {matrices, "one element"};
  if (given.rank() == 1) return {matrices, is_of_a ? "[M]" : "[N]", {rows}};
  return {matrices, is_of_a ? "[M, 1]" : "[N, 1]", {rows, 1}};
}

TableShape shape_of_operand(const Gemm& problem, const TableSizes& sizes,
                            EpilogueOperand::Kind kind) {
  using enum EpilogueOperand::Kind;
  if (kind == scalar) return {sizes.groups, "a number or one element"};
  if (kind == row) return {sizes.groups, "[N]", {problem.n}};
  if (kind == column) return {sizes.batch, "[M]", {sizes.m}};
  return {sizes.batch, "[M, N]", {sizes.m, problem.n}};
}

/// Calls `visit(name, dtype, shape, table)` for each tensor that the problem takes as a table.
template <class Visit>
void for_each_table(const Gemm& problem, const Variant& variant, const Call& call,
                    GemmParams& params, Visit visit) {
  if (!variant.needs_hopper() && problem.operands.empty()) return;
  const TableSizes sizes(problem, call.tensor("out"));
  const auto visit_scales = [&](std::string_view name, GemmTable& table) {
    visit(name, DType::f32, shape_of_scales(problem, sizes, name == "a_scales", call.tensor(name)),
          table);
  };
  if (is_fp8(variant.dtype)) {
    visit_scales("a_scales", params.a_scales);
    visit_scales("b_scales", params.b_scales[0]);
    if (variant.matrices > 1) visit_scales("b_up_scales", params.b_scales[1]);
  }
  if (is_fp8(variant.out_dtype)) {
    visit("out_scales", DType::f32,
          {sizes.batch, "[M, ⌈N/128⌉]", {sizes.m, ceil_div(problem.n, kScaleBlock)}},
          params.out_scales);
  }
  for (size_t i = 0; i < problem.operands.size(); ++i) {
    const EpilogueOperand& operand = problem.operands[i];
    const Operand* given = call.find(operand.name);
    if (operand.kind == EpilogueOperand::Kind::scalar && given != nullptr &&
        std::holds_alternative<Scalar>(given->value)) {
      params.operands[i].number =
          std::bit_cast<float>(static_cast<uint32_t>(call.element(operand.name, DType::f32)[0]));
    } else {
      visit(operand.name, dtype_of(operand, problem),
            shape_of_operand(problem, sizes, operand.kind), params.operands[i]);
    }
  }
}

void check_table(std::string_view name, const Tensor& tensor, const TableShape& shape) {
  const auto inner = static_cast<int>(shape.extents.size());
  const int64_t matrices = extent_at(tensor, inner);
  if ((tensor.rank() == inner || tensor.rank() == inner + 1) &&
      (matrices == 1 || matrices == shape.matrices) &&
      std::ranges::equal(tensor.extents().last(inner), shape.extents)) {
    return;
  }
  refuse(
      "gemm: {} is [{}], but must be {}{}{}", name, fmt::join(tensor.extents(), ", "),
      shape.letters, inner > 0 ? fmt::format(" = [{}]", fmt::join(shape.extents, ", ")) : "",
      shape.matrices > 1 ? fmt::format(", or have a leading dimension of {}", shape.matrices) : "");
}

}  // namespace

void check_tables(const Gemm& problem, const Variant& variant, const Call& call) {
  GemmParams unused;
  for_each_table(problem, variant, call, unused,
                 [&](std::string_view name, DType dtype, const TableShape& shape,
                     GemmTable& /*table*/) { check_table(name, call.tensor(name, dtype), shape); });
  for (const EpilogueOperand& operand : problem.operands) {
    if (operand.kind != EpilogueOperand::Kind::matrix) continue;
    const Tensor& matrix = call.tensor(operand.name);
    if (!has_major(matrix, Major::row)) {
      refuse("gemm: {} is {}, but must have a stride of 1 along each row", operand.name,
             describe(matrix));
    }
  }
  if (!is_fp8(variant.out_dtype)) return;
  const Tensor& scales = call.tensor("out_scales");
  if (extent_at(scales, 2) != extent_at(call.tensor("out"), 2)) {
    refuse("gemm: out_scales has {} matrices, but must have as many as out", extent_at(scales, 2));
  }
  check_distinct("gemm", "out_scales", scales);
}

void bind_tables(const Gemm& problem, const Variant& variant, const Call& call,
                 GemmParams& params) {
  for_each_table(
      problem, variant, call, params,
      [&](std::string_view name, DType /*dtype*/, const TableShape& shape, GemmTable& table) {
        const Tensor& tensor = call.tensor(name);
        const auto inner = static_cast<int>(shape.extents.size());
        table.data = tensor.data();
        for (int i = 0; i <= inner; ++i) table.strides[i] = stride_at(tensor, inner - i);
      });
  params.matrices_take_pairs = problem.n % 2 == 0;
  for (size_t i = 0; i < problem.operands.size(); ++i) {
    if (problem.operands[i].kind != EpilogueOperand::Kind::matrix) continue;
    const GemmTable& table = params.operands[i];
    const auto first =
        reinterpret_cast<uintptr_t>(table.data) / size_of(dtype_of(problem.operands[i], problem));
    if ((first | table.strides[0] | table.strides[1]) % 2 != 0) params.matrices_take_pairs = false;
  }
}

bool is_in_place(const GemmParams& params) {
  return std::ranges::count(params.operands, params.out.data, &GemmTable::data) > 0;
}

}  // namespace tilejit::gemm
