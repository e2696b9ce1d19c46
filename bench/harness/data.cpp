#include "bench/harness/data.hpp"

#include <algorithm>
#include <cstring>

#include "bench/harness/kernels/view.cuh"
#include "codegen/arithmetic.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit::harness {
namespace {

constexpr unsigned char kPoison = 0xff;
constexpr int64_t kGuardBytes = 64 << 10;

View view_of(const Tensor& tensor) {
  const ViewType type = tensor.dtype() == DType::bf16  ? ViewType::bf16
                        : tensor.dtype() == DType::f16 ? ViewType::f16
                                                       : ViewType::f32;
  View view = {tensor.data(), type, {1, 1, 1}, {0, 0, 0}};
  for (int i = 0; i < tensor.rank(); ++i) {
    view.extents[3 - tensor.rank() + i] = tensor.extents()[i];
    view.strides[3 - tensor.rank() + i] = tensor.extents()[i] == 1 ? 0 : tensor.strides()[i];
  }
  return view;
}

}  // namespace

Matrix::Matrix(DType dtype, int64_t batch, int64_t rows, int64_t columns,
               const Placement& placement) {
  const bool by_rows = placement.major == Major::row;
  const int64_t lines = by_rows ? rows : columns;
  const int64_t length = by_rows ? columns : rows;
  const int64_t pitch = placement.pitch > 0 ? placement.pitch : length;
  const int64_t batch_stride = lines * pitch + placement.batch_gap;
  const int64_t elements = checked_add(placement.offset, checked_multiply(batch, batch_stride));
  buffer_ = Buffer(checked_multiply(elements, size_of(dtype)) + 2 * kGuardBytes);
  tensor_ = Tensor(buffer_.data() + kGuardBytes + placement.offset * size_of(dtype), dtype,
                   {batch, lines, length}, {batch_stride, pitch, 1});
  if (!by_rows) tensor_ = tensor_.transposed();
  poison();
}

void fill(const Tensor& tensor, const Pattern& pattern) {
  static const Runtime runtime({.on_miss = OnMiss::compile});
  runtime.fill(tensor, pattern, Gpu::get().stream, {.overlap = false});
}

void Matrix::poison() const { buffer_.set(kPoison); }

std::vector<size_t> Matrix::byte_offsets() const {
  const View view = view_of(tensor_);
  const auto first = static_cast<std::byte*>(tensor_.data()) - buffer_.data();
  const int size = size_of(tensor_.dtype());
  std::vector<size_t> offsets;
  for (int64_t batch = 0; batch < view.extents[0]; ++batch) {
    for (int64_t row = 0; row < view.extents[1]; ++row) {
      const int64_t start = batch * view.strides[0] + row * view.strides[1];
      for (int64_t column = 0; column < view.extents[2]; ++column) {
        offsets.push_back(first + (start + column * view.strides[2]) * size);
      }
    }
  }
  return offsets;
}

std::vector<uint32_t> Matrix::bits() const {
  const auto bytes = buffer_.download<unsigned char>();
  const int size = size_of(tensor_.dtype());
  std::vector<uint32_t> bits;
  for (const size_t offset : byte_offsets())
    std::memcpy(&bits.emplace_back(), &bytes[offset], size);
  return bits;
}

bool Matrix::guards_are_intact() const {
  auto bytes = buffer_.download<unsigned char>();
  const int size = size_of(tensor_.dtype());
  for (const size_t offset : byte_offsets()) std::memset(&bytes[offset], kPoison, size);
  return std::ranges::count(bytes, kPoison) == std::ssize(bytes);
}

std::optional<std::string> check_gemm(const GemmArgs& args) {
  static const Kernel check("reference.cuh", "check_gemm");
  static const Buffer verdict(2 * sizeof(uint64_t));
  const View out = view_of(args.out);
  const auto [batch, m, n] = out.extents;
  verdict.upload<uint64_t>({0, UINT64_MAX});
  check({.blocks = batch * ceil_div(m, 16) * ceil_div(n, 16)}, view_of(args.a), view_of(args.b),
        out, verdict.data());
  const auto wrong = verdict.download<int64_t>();
  if (wrong[0] == 0) return std::nullopt;
  return fmt::format("{} of {} elements are wrong; the first is [{}, {}, {}]", wrong[0],
                     batch * m * n, wrong[1] / (m * n), wrong[1] / n % m, wrong[1] % n);
}

GemmData::GemmData(const Gemm& problem, int64_t m, int64_t batch)
    : batch_(batch),
      copies_(copies_to_rotate(
          checked_multiply(batch, problem.n * problem.k * size_of(problem.dtype)))),
      a_(problem.dtype, batch, m, problem.k, {.major = problem.a_major}),
      b_(problem.dtype, batch * copies_, problem.n, problem.k, {.major = problem.b_major}),
      out_(problem.out_dtype.value_or(problem.dtype), batch, m, problem.n) {
  fill(a_.tensor(), Normal{1});
  fill(b_.tensor(), Normal{2});
}

GemmArgs GemmData::args(int call) const {
  const Tensor& all = b_.tensor();
  const int64_t first = call % copies_ * batch_ * all.strides()[0] * size_of(all.dtype());
  const std::array extents = {batch_, all.extents()[1], all.extents()[2]};
  return {a_.tensor(),
          Tensor(static_cast<std::byte*>(all.data()) + first, all.dtype(), extents, all.strides()),
          out_.tensor()};
}

double GemmData::microseconds(const std::function<void(const GemmArgs&)>& call, int replays) const {
  return rotating_microseconds(copies_, [&](int copy) { call(args(copy)); }, replays);
}

std::optional<std::string> GemmData::check(const std::function<void(const GemmArgs&)>& call) const {
  out_.poison();
  call(args());
  return check_gemm(args());
}

}  // namespace tilejit::harness
