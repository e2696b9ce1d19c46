#include "codegen/ops/gemm/problem/operands.hpp"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "codegen/base/arithmetic.hpp"

namespace tilejit::gemm {
namespace {

using OperandKind = OperandSpec::Kind;

struct MatrixRow {
  Side side;
  std::string_view name;
  Format Formats::* format;
  Extent::Axis rows;
  Extent::Axis columns;
};

constexpr std::array<MatrixRow, kSides> kMatrixRows = {{
    {Side::a, "a", &Formats::a, Extent::m, Extent::k},
    {Side::b, "b", &Formats::b, Extent::n, Extent::k},
    {Side::b_up, "b_up", &Formats::b, Extent::n, Extent::k},
    {Side::out, "out", &Formats::out, Extent::m, Extent::n},
}};

/// The shape of a tensor that has a number for each block.
llvm::SmallVector<Extent, 2> extents_of_blocks(const MatrixRow& matrix, ScaleBlock block) {
  llvm::SmallVector<Extent, 2> extents;
  if (block.rows != ScaleBlock::kWhole) extents.push_back({matrix.rows, block.rows});
  if (block.columns != ScaleBlock::kWhole) extents.push_back({matrix.columns, block.columns});
  return extents;
}

/// A matrix is one packed buffer, or else a tensor of values and one of any scales.
void add_matrix(const MatrixRow& matrix, const Variant& variant, std::vector<OperandSpec>& specs) {
  const Format& format = variant.*matrix.format;
  const bool is_weights = matrix.format == &Formats::b;
  const std::string name(matrix.name);
  const auto side = static_cast<int>(matrix.side);
  if (format.is_packed()) {
    specs.push_back({name, OperandKind::packed, side, DType::u8, {{Extent::packed}}, is_weights});
    return;
  }
  const Major major = matrix.side == Side::out ? Major::row
                      : is_weights             ? variant.b_major
                                               : variant.a_major;
  specs.push_back({name, OperandKind::values, side, format.dtype(),
                   extents_of_blocks(matrix, {1, 1}), is_weights, major});
  if (format.scale) {
    specs.push_back({name + "_scales", OperandKind::scales, side, format.scale->storage,
                     extents_of_blocks(matrix, format.block), is_weights});
  }
}

OperandSpec spec_of(const EpilogueOperand& operand, int index, DType dtype) {
  using enum EpilogueOperand::Kind;
  OperandSpec spec = {operand.name, OperandKind::of_epilogue, index, dtype};
  if (operand.kind == column || operand.kind == matrix) spec.extents.push_back({Extent::m});
  if (operand.kind == row || operand.kind == matrix) spec.extents.push_back({Extent::n});
  spec.is_per_group = operand.kind == scalar || operand.kind == row;
  if (operand.kind == matrix) spec.major = Major::row;
  return spec;
}

}  // namespace

int64_t Sizes::of(const Extent& extent) const {
  const int64_t size = std::array<int64_t, 7>{1, m, n, k, groups, packed, batch}[extent.axis];
  return (extent.per == 1 ? size : ceil_div(size, extent.per)) + extent.more;
}

bool has_shape(const Tensor& tensor, llvm::ArrayRef<int64_t> extents, int64_t matrices) {
  const auto inner = static_cast<int>(extents.size());
  const int64_t count = extent_at(tensor, inner);
  return (tensor.rank() == inner || tensor.rank() == inner + 1) &&
         (count == 1 || count == matrices) &&
         std::ranges::equal(tensor.extents().last(inner), extents);
}

llvm::SmallVector<Extent, 2> OperandSpec::extents_as(const Tensor& given,
                                                     const Sizes& sizes) const {
  if (kind != Kind::scales || extents.size() == 2) return extents;
  const int64_t count = matrices(sizes);
  // The problem states that there are scales for rows, so that reading comes first.
  if (!extents.empty()) {
    const int64_t rows = sizes.of(extents.front());
    if (has_shape(given, {rows, 1}, count)) return {extents.front(), Extent{}};
    if (has_shape(given, {rows}, count)) return extents;
  }
  if (has_shape(given, {1, 1}, count)) return {Extent{}, Extent{}};
  if (has_shape(given, {}, count)) return {};
  return extents;
}

OperandTable::OperandTable(const Gemm& problem, const Variant& variant)
    : n(problem.n),
      k(problem.k),
      groups(problem.groups),
      grouping(problem.grouping),
      scale_fmt(problem.scale_fmt) {
  if (variant.b.is_packed()) packed_bytes = packed_shape(variant.packing(), n, k).bytes;
  for (const MatrixRow& matrix : kMatrixRows) {
    if (matrix.side != Side::b_up || variant.matrices > 1) add_matrix(matrix, variant, specs);
  }
  if (grouping == Grouping::sorted)
    specs.push_back({"offsets", OperandKind::routing, 0, DType::i32, {{Extent::groups, 1, 1}}});
  if (grouping == Grouping::indexed)
    specs.push_back({"offsets", OperandKind::routing, 0, DType::i32, {{Extent::batch}}});
  if (grouping == Grouping::masked)
    specs.push_back({"counts", OperandKind::routing, 0, DType::i32, {{Extent::groups}}});
  const std::vector<EpilogueOperand> operands = in_order_of_use(problem).operands;
  for (int i = 0; i < std::ssize(operands); ++i)
    specs.push_back(spec_of(operands[i], i, dtype_of(operands[i], problem)));
}

std::string letters_of(llvm::ArrayRef<Extent> extents) {
  std::vector<std::string> letters;
  for (const auto [axis, per, more] : extents) {
    std::string letter(1, "1MNKGBL"[axis]);
    if (per > 1) letter = fmt::format("⌈{}/{}⌉", letter, per);
    letters.push_back(more > 0 ? fmt::format("{} + {}", letter, more) : letter);
  }
  return fmt::format("[{}]", fmt::join(letters, ", "));
}

}  // namespace tilejit::gemm
