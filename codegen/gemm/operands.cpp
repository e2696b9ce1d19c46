#include "codegen/gemm/operands.hpp"

#include <fmt/ranges.h>

#include "codegen/arithmetic.hpp"
#include "codegen/gemm/tables.hpp"
#include "codegen/views.hpp"

namespace tilejit::gemm {
namespace {

Matrices matrices_of(const Tensor& tensor, Major major) {
  const int along = major == Major::row ? 0 : 1;
  Matrices matrices = {.data = tensor.data(),
                       .dtype = tensor.dtype(),
                       .batch = extent_at(tensor, 2),
                       .lines = extent_at(tensor, 1 - along),
                       .length = extent_at(tensor, along),
                       .pitch = stride_at(tensor, 1 - along),
                       .batch_stride = stride_at(tensor, 2)};
  // A single line may be given any pitch, so it gets one that TMA takes.
  if (matrices.lines == 1) matrices.pitch = round_up(matrices.length, 16);
  return matrices;
}

void check_rank(std::string_view name, const Tensor& tensor) {
  if (tensor.rank() != 2 && tensor.rank() != 3) {
    refuse("gemm: {} has rank {}, but must be a matrix or a batch of them (rank 2 or 3)", name,
           tensor.rank());
  }
}

const Tensor& checked_matrices(const Call& call, std::string_view name, DType dtype, Major major) {
  const Tensor& tensor = call.tensor(name, dtype);
  check_rank(name, tensor);
  for (int i = 0; i < tensor.rank(); ++i) {
    if (extent_at(tensor, i) > kMaxExtent) {
      refuse("gemm: {} is {}, but each extent must be 0 to 2^30", name, describe(tensor));
    }
    if (stride_at(tensor, i) < 0) {
      refuse("gemm: {} is {}, but no stride may be negative", name, describe(tensor));
    }
  }
  if (!has_major(tensor, major)) {
    const bool is_other = has_major(tensor, major == Major::row ? Major::column : Major::row);
    refuse("gemm: {} is {}, but must be {}-major, with a stride of 1 along each {}; {}", name,
           describe(tensor), major == Major::row ? "row" : "column",
           major == Major::row ? "row" : "column",
           !is_other       ? "copy it first"
           : name == "out" ? "swap a and b, and pass out transposed"
                           : fmt::format("change the problem's {}_major", name.front()));
  }
  return tensor;
}

void check_shape(std::string_view name, const Tensor& tensor, int64_t rows, int64_t columns,
                 std::string_view letters) {
  if (extent_at(tensor, 1) != rows || extent_at(tensor, 0) != columns) {
    refuse("gemm: {} is [{}], but must be {} = [{}, {}] for out = a · bᵀ", name,
           fmt::join(tensor.extents(), ", "), letters, rows, columns);
  }
}

void check_count(std::string_view name, const Tensor& tensor, const Gemm& problem,
                 const Tensor& out) {
  const int64_t count = extent_at(tensor, 2);
  if (problem.grouping == Grouping::none) {
    if (count == 1 || count == extent_at(out, 2)) return;
    refuse("gemm: {} has a batch of {}, but must have one matrix or as many as out, {}", name,
           count, extent_at(out, 2));
  }
  const bool is_for_each = name.starts_with('b') || problem.grouping == Grouping::masked;
  if (count != (is_for_each ? problem.groups : 1)) {
    refuse("gemm: {} has {} matrices, but must have {}", name, count,
           is_for_each ? fmt::format("one for each of the {} groups", problem.groups)
                       : "one, with the rows of all the groups");
  }
}

void check_input(std::string_view name, const Tensor& tensor, const Gemm& problem,
                 const Variant& variant, const Tensor& out) {
  const bool is_a = name == "a";
  const Major major = is_a ? variant.a_major : variant.b_major;
  check_shape(name, tensor, is_a ? extent_at(tensor, 1) : problem.n, problem.k,
              is_a ? "[M, K]" : "[N, K]");
  check_count(name, tensor, problem, out);
  if (variant.needs_hopper() && !is_empty(tensor) && !matrices_of(tensor, major).suits_tma()) {
    refuse(
        "gemm: {} is {} at {}, but FP8 needs TMA: the address, pitch and batch stride must be "
        "multiples of 16 bytes; copy it to padded rows",
        name, describe(tensor), tensor.data());
  }
}

void check_routing(const Gemm& problem, const Call& call) {
  const bool is_sorted = problem.grouping == Grouping::sorted;
  const std::string_view name = is_sorted ? "offsets" : "counts";
  const Tensor& routing = call.tensor(name, DType::i32);
  const int64_t length = problem.groups + (is_sorted ? 1 : 0);
  if (routing.rank() != 1 || extent_at(routing, 0) != length || !is_packed(routing)) {
    refuse("gemm: {} is {}, but must be {} = [{}], and packed", name, describe(routing),
           is_sorted ? "[G + 1]" : "[G]", length);
  }
  check_extent("expected_rows", call.integer("expected_rows", 0));
}

void check_names(const Gemm& problem, const Variant& variant, const Call& call) {
  llvm::SmallVector<std::string_view, 20> names = {"a", "b", "out"};
  if (variant.matrices > 1) names.push_back("b_up");
  if (is_fp8(variant.dtype)) names.append({"a_scales", "b_scales"});
  if (is_fp8(variant.dtype) && variant.matrices > 1) names.push_back("b_up_scales");
  if (is_fp8(variant.out_dtype)) names.push_back("out_scales");
  if (variant.grouping == Grouping::sorted) names.push_back("offsets");
  if (variant.grouping == Grouping::masked) names.append({"counts", "expected_rows"});
  for (const EpilogueOperand& operand : problem.operands) names.push_back(operand.name);
  names.push_back("workspace");
  call.allow_only(std::span(names.data(), names.size()));
}

/// Only a matrix operand of the epilogue may be `out`.
void check_overlaps(const Gemm& problem, const Call& call, const Tensor& out) {
  check_distinct("gemm", "out", out);
  for (const auto& [name, value] : call.operands) {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor == nullptr || tensor->data() == nullptr || tensor == &out) continue;
    const auto operand = std::ranges::find(problem.operands, name, &EpilogueOperand::name);
    const bool is_matrix =
        operand != problem.operands.end() && operand->kind == EpilogueOperand::Kind::matrix;
    if (!is_matrix || !coincide(out, *tensor)) check_apart("gemm", "out", out, name, *tensor);
  }
  if (is_fp8(out.dtype())) call.check_outputs({"out_scales"});
}

Scaling infer_scaling(const GemmArgs& args) {
  const Tensor& a = args.a_scales;
  const Tensor& b = args.b_scales;
  const int64_t n = extent_at(args.b, 1);
  const bool has_blocks_of_n = extent_at(b, 1) > 1 && extent_at(b, 1) != n;
  if (a.rank() > 1 && b.rank() > 1 && (extent_at(a, 0) != 1 || has_blocks_of_n))
    return Scaling::block;
  const auto is_one = [](const Tensor& scales) {
    return extent_at(scales, 0) == 1 && extent_at(scales, 1) == 1;
  };
  const bool is_one_for_each_matrix =
      b.rank() == 1 && extent_at(b, 0) != n && extent_at(b, 0) == extent_at(args.b, 2);
  return is_one(a) && a.rank() < 3 && ((is_one(b) && b.rank() < 3) || is_one_for_each_matrix)
             ? Scaling::tensor
             : Scaling::row;
}

}  // namespace

bool Matrices::suits_tma() const {
  const int size = size_of(dtype);
  const auto offsets = reinterpret_cast<uintptr_t>(data) | pitch * size | batch_stride * size;
  return !empty() && offsets % 16 == 0 && pitch >= length;
}

OperandList operands_of(const GemmArgs& args) {
  OperandList all;
  for (const auto& [name, member] : kTensorFields) {
    const Tensor& tensor = args.*member;
    if (tensor.rank() > 0 || tensor.data() != nullptr) all.emplace_back(name, tensor);
  }
  if (args.expected_rows) all.push_back({"expected_rows", *args.expected_rows});
  all.append(args.operands.begin(), args.operands.end());
  return all;
}

Gemm infer_problem(const GemmArgs& args) {
  check_rank("a", args.a);
  check_rank("b", args.b);
  check_rank("out", args.out);
  const auto major_of = [](const Tensor& tensor) {
    const bool is_column = !has_major(tensor, Major::row) && has_major(tensor, Major::column);
    return is_column ? Major::column : Major::row;
  };
  const Grouping grouping = args.offsets.rank() > 0  ? Grouping::sorted
                            : args.counts.rank() > 0 ? Grouping::masked
                                                     : Grouping::none;
  return {.n = extent_at(args.b, 1),
          .k = extent_at(args.a, 0),
          .dtype = args.a.dtype(),
          .out_dtype = args.out.dtype(),
          .a_major = major_of(args.a),
          .b_major = major_of(args.b),
          .b_dtype = args.b.dtype(),
          .scaling = is_fp8(args.a.dtype()) ? infer_scaling(args) : Scaling::tensor,
          .grouping = grouping,
          .groups = grouping == Grouping::none ? 0 : extent_at(args.b, 2)};
}

int64_t check_call(const Gemm& problem, const Variant& variant, const Call& call) {
  check_names(problem, variant, call);
  const Tensor& a = checked_matrices(call, "a", variant.dtype, variant.a_major);
  const Tensor& b = checked_matrices(call, "b", variant.b_dtype, variant.b_major);
  const Tensor& out = checked_matrices(call, "out", variant.out_dtype, Major::row);
  check_input("a", a, problem, variant, out);
  check_input("b", b, problem, variant, out);
  if (variant.matrices > 1) {
    const Tensor& b_up = checked_matrices(call, "b_up", variant.b_dtype, variant.b_major);
    check_input("b_up", b_up, problem, variant, out);
  }
  const int64_t m = extent_at(a, 1);
  check_shape("out", out, m, problem.n, "[M, N]");
  check_count("out", out, problem, out);
  if (variant.is_grouped()) check_routing(problem, call);
  check_tables(problem, variant, call);
  check_overlaps(problem, call, out);
  return is_empty(out) ? 0 : m;
}

CallMatrices matrices_of(const Variant& variant, const Call& call) {
  const Matrices b = matrices_of(call.tensor("b"), variant.b_major);
  return {matrices_of(call.tensor("a"), variant.a_major), b,
          variant.matrices > 1 ? matrices_of(call.tensor("b_up"), variant.b_major) : b,
          matrices_of(call.tensor("out"), Major::row)};
}

}  // namespace tilejit::gemm
