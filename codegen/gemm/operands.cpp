#include "codegen/gemm/operands.hpp"

#include <fmt/ranges.h>

#include "codegen/arithmetic.hpp"
#include "codegen/views.hpp"

namespace tilejit::gemm {
namespace {

bool has_major(const Tensor& tensor, Major major) {
  const int contiguous = major == Major::row ? 0 : 1;
  return is_empty(tensor) || extent_at(tensor, contiguous) == 1 ||
         stride_at(tensor, contiguous) == 1;
}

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
  if (matrices.lines == 1) matrices.pitch = round_up(matrices.length, 8);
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
                           : fmt::format("change the problem's {}_major", name));
  }
  return tensor;
}

void check_shapes(const Gemm& problem, const Tensor& a, const Tensor& b, const Tensor& out) {
  const auto expect = [](std::string_view name, const Tensor& tensor, int64_t rows, int64_t columns,
                         std::string_view letters) {
    if (extent_at(tensor, 1) != rows || extent_at(tensor, 0) != columns) {
      refuse("gemm: {} is [{}], but must be {} = [{}, {}] for out = a · bᵀ", name,
             fmt::join(tensor.extents(), ", "), letters, rows, columns);
    }
  };
  const int64_t m = extent_at(a, 1);
  expect("a", a, m, problem.k, "[M, K]");
  expect("b", b, problem.n, problem.k, "[N, K]");
  expect("out", out, m, problem.n, "[M, N]");
  for (const auto& [name, input] : {std::pair{"a", &a}, {"b", &b}}) {
    if (extent_at(*input, 2) != 1 && extent_at(*input, 2) != extent_at(out, 2)) {
      refuse("gemm: {} has a batch of {}, but must have one matrix or as many as out, {}", name,
             extent_at(*input, 2), extent_at(out, 2));
    }
  }
}

}  // namespace

bool Matrices::suits_tma() const {
  const int size = size_of(dtype);
  const auto offsets = reinterpret_cast<uintptr_t>(data) | pitch * size | batch_stride * size;
  return !empty() && offsets % 16 == 0 && pitch >= length;
}

void check_extent(std::string_view name, int64_t extent) {
  if (extent < 0 || extent > kMaxExtent) {
    refuse("gemm: {} is {}, but must be 0 to 2^30", name, extent);
  }
}

void check_problem(const Gemm& problem) {
  check_extent("n", problem.n);
  check_extent("k", problem.k);
  check_extent("sm_budget", problem.sm_budget);
  if (problem.dtype != DType::bf16 && problem.dtype != DType::f16) {
    refuse("gemm: dtype, that of a and b, is {}, but must be bf16 or f16", name_of(problem.dtype));
  }
  const DType out = problem.out_dtype.value_or(problem.dtype);
  if (out != problem.dtype && out != DType::f32) {
    refuse("gemm: out_dtype, that of out, is {}, but must be {} like the inputs, or f32",
           name_of(out), name_of(problem.dtype));
  }
}

void check_spans(const Gemm& problem, int64_t batch, int64_t m) {
  const auto check = [](std::string_view name, std::initializer_list<int64_t> extents,
                        DType dtype) {
    double bytes = size_of(dtype);
    for (const int64_t extent : extents) bytes *= double(extent);
    if (bytes > double(kMaxSpan)) {
      refuse("gemm: {} would be [{}], but a tensor may span at most 2^40 bytes", name,
             fmt::join(extents, ", "));
    }
  };
  check("a", {m, problem.k}, problem.dtype);
  check("b", {problem.n, problem.k}, problem.dtype);
  check("out", {batch, m, problem.n}, problem.out_dtype.value_or(problem.dtype));
}

Gemm infer_problem(const GemmArgs& args) {
  check_rank("a", args.a);
  check_rank("b", args.b);
  check_rank("out", args.out);
  const auto major_of = [](const Tensor& tensor) {
    const bool is_column = !has_major(tensor, Major::row) && has_major(tensor, Major::column);
    return is_column ? Major::column : Major::row;
  };
  return {.n = extent_at(args.b, 1),
          .k = extent_at(args.a, 0),
          .dtype = args.a.dtype(),
          .out_dtype = args.out.dtype(),
          .a_major = major_of(args.a),
          .b_major = major_of(args.b)};
}

int64_t check_call(const Gemm& problem, const Call& call) {
  call.allow_only({"a", "b", "out"});
  const Tensor& a = checked_matrices(call, "a", problem.dtype, problem.a_major);
  const Tensor& b = checked_matrices(call, "b", problem.dtype, problem.b_major);
  const Tensor& out =
      checked_matrices(call, "out", problem.out_dtype.value_or(problem.dtype), Major::row);
  check_shapes(problem, a, b, out);
  check_distinct("gemm", "out", out);
  check_apart("gemm", "out", out, "a", a);
  check_apart("gemm", "out", out, "b", b);
  return is_empty(out) ? 0 : extent_at(out, 1);
}

CallMatrices matrices_of(const Gemm& problem, const Call& call) {
  return {matrices_of(call.tensor("a"), problem.a_major),
          matrices_of(call.tensor("b"), problem.b_major),
          matrices_of(call.tensor("out"), Major::row)};
}

}  // namespace tilejit::gemm
