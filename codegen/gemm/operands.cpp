#include "codegen/gemm/operands.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include <fmt/ranges.h>

#include "codegen/arithmetic.hpp"

namespace tilejit::gemm {
namespace {

constexpr int64_t kMaxSpanBytes = int64_t{1} << 40;

/// Dimensions count from the end: 0 is the columns, 1 the rows, 2 the batch.
int64_t extent_at(const Tensor& tensor, int from_end) {
  return from_end < tensor.rank() ? tensor.extents()[tensor.rank() - 1 - from_end] : 1;
}

/// A dimension with one element or none has no stride that matters.
int64_t stride_at(const Tensor& tensor, int from_end) {
  return extent_at(tensor, from_end) > 1 ? tensor.strides()[tensor.rank() - 1 - from_end] : 0;
}

bool is_empty(const Tensor& tensor) { return std::ranges::count(tensor.extents(), 0) > 0; }

bool has_major(const Tensor& tensor, Major major) {
  const int contiguous = major == Major::row ? 0 : 1;
  return is_empty(tensor) || extent_at(tensor, contiguous) == 1 ||
         stride_at(tensor, contiguous) == 1;
}

std::string describe(const Tensor& tensor) {
  return fmt::format("[{}] with strides [{}]", fmt::join(tensor.extents(), ", "),
                     fmt::join(tensor.strides(), ", "));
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

/// From the first byte to one past the last.
int64_t span_bytes(const Matrices& m) {
  return ((m.batch - 1) * m.batch_stride + (m.lines - 1) * m.pitch + m.length) * size_of(m.dtype);
}

void check_rank(std::string_view name, const Tensor& tensor) {
  if (tensor.rank() != 2 && tensor.rank() != 3) {
    refuse("gemm: {} has rank {}, but must be a matrix or a batch of them (rank 2 or 3)", name,
           tensor.rank());
  }
}

void check_tensor(std::string_view name, const Tensor& tensor, DType dtype, Major major) {
  check_rank(name, tensor);
  if (tensor.dtype() != dtype) {
    refuse("gemm: {} is {}, but this problem needs {}", name, name_of(tensor.dtype()),
           name_of(dtype));
  }
  for (const int64_t extent : tensor.extents()) {
    if (extent < 0 || extent > kMaxExtent) {
      refuse("gemm: {} is {}, but each extent must be 0 to 2^30", name, describe(tensor));
    }
  }
  if (is_empty(tensor)) return;

  if (tensor.data() == nullptr) refuse("gemm: {} is null, but has elements", name);
  const int size = size_of(dtype);
  if (reinterpret_cast<uintptr_t>(tensor.data()) % size != 0) {
    refuse("gemm: {} is at {}, but {} must be {}-byte aligned", name, tensor.data(), name_of(dtype),
           size);
  }
  double last = 0;  // A double cannot overflow, and is exact up to the limit.
  for (int i = 0; i < tensor.rank(); ++i) {
    if (stride_at(tensor, i) < 0) {
      refuse("gemm: {} is {}, but no stride may be negative", name, describe(tensor));
    }
    last += double(stride_at(tensor, i)) * double(extent_at(tensor, i) - 1);
  }
  if ((last + 1) * size > double(kMaxSpanBytes)) {
    refuse("gemm: {} is {}, but a tensor may span at most 2^40 bytes", name, describe(tensor));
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

bool overlaps_itself(const Matrices& out) {
  std::array dimensions = {std::pair{out.pitch, out.lines}, std::pair{out.batch_stride, out.batch}};
  if (dimensions[1] < dimensions[0]) std::swap(dimensions[0], dimensions[1]);
  int64_t covered = out.length;
  for (const auto& [stride, extent] : dimensions) {
    if (extent > 1 && stride < covered) return true;
    covered += (extent - 1) * stride;
  }
  return false;
}

/// May answer yes for tensors that interleave in some way other than as columns of one buffer.
bool may_overlap(const Matrices& x, const Matrices& y) {
  if (x.empty() || y.empty()) return false;
  const auto distance = static_cast<int64_t>(reinterpret_cast<uintptr_t>(y.data) -
                                             reinterpret_cast<uintptr_t>(x.data));
  if (distance >= span_bytes(x) || distance <= -span_bytes(y)) return false;

  // Every line of both starts a whole number of periods from its tensor's first.
  int64_t period = 0;
  for (const Matrices* m : {&x, &y}) {
    period = std::gcd(period, m->batch_stride * size_of(m->dtype));
    if (m->lines > 1) period = std::gcd(period, m->pitch * size_of(m->dtype));
  }
  if (period == 0) return true;
  const int64_t start = (distance % period + period) % period;
  return start < x.length * size_of(x.dtype) || start + y.length * size_of(y.dtype) > period;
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
    if (bytes > double(kMaxSpanBytes)) {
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

void check_call(const Gemm& problem, const Call& call) {
  const Tensor& a = *call.operands[0];
  const Tensor& b = *call.operands[1];
  const Tensor& out = *call.operands[2];
  check_extent("sm_budget", call.options.sm_budget);
  check_tensor("a", a, problem.dtype, problem.a_major);
  check_tensor("b", b, problem.dtype, problem.b_major);
  check_tensor("out", out, problem.out_dtype.value_or(problem.dtype), Major::row);
  check_shapes(problem, a, b, out);
  if (is_empty(out)) return;

  const Operands operands = operands_of(problem, call);
  if (overlaps_itself(operands.out)) {
    refuse("gemm: out is {}, but its rows must not overlap each other", describe(out));
  }
  for (const auto& [name, input] : {std::pair{"a", &operands.a}, {"b", &operands.b}}) {
    if (may_overlap(*input, operands.out)) {
      refuse("gemm: out overlaps {}, but a GEMM cannot work in place; give out its own memory",
             name);
    }
  }
}

Operands operands_of(const Gemm& problem, const Call& call) {
  return {matrices_of(*call.operands[0], problem.a_major),
          matrices_of(*call.operands[1], problem.b_major),
          matrices_of(*call.operands[2], Major::row)};
}

}  // namespace tilejit::gemm
