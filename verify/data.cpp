#include "verify/data.hpp"

#include <algorithm>
#include <cstring>

#include "codegen/base/arithmetic.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit::verify {
namespace {

constexpr unsigned char kPoison = 0xff;
constexpr int64_t kGuardBytes = 64 << 10;

}  // namespace

Matrix::Matrix(DType dtype, int64_t batch, int64_t rows, int64_t columns,
               const Placement& placement) {
  const bool by_rows = placement.major == Major::row;
  const int64_t lines = by_rows ? rows : columns;
  const int64_t length = by_rows ? columns : rows;
  const int64_t pitch = placement.pitch > 0 ? placement.pitch : length;
  const int64_t batch_stride = lines * pitch + placement.batch_gap;
  const int64_t elements = checked_add(placement.offset, checked_multiply(batch, batch_stride));
  const int64_t guard_bytes = placement.has_guards ? kGuardBytes : 0;
  buffer_ = Buffer(checked_multiply(elements, size_of(dtype)) + 2 * guard_bytes);
  tensor_ = Tensor(buffer_.data() + guard_bytes + placement.offset * size_of(dtype), dtype,
                   {batch, lines, length}, {batch_stride, pitch, 1});
  if (!by_rows) tensor_ = tensor_.transposed();
  poison();
}

const Runtime& helper_runtime() {
  static const Runtime runtime({.on_miss = OnMiss::compile});
  return runtime;
}

void fill(const Tensor& tensor, const Pattern& pattern) {
  helper_runtime().fill(tensor, pattern, Gpu::get().stream, {.overlap = false});
}

void Matrix::poison() const { buffer_.set(kPoison); }

std::vector<size_t> Matrix::byte_offsets() const {
  const auto extents = tensor_.extents();
  const auto strides = tensor_.strides();
  const auto first = static_cast<std::byte*>(tensor_.data()) - buffer_.data();
  const int size = size_of(tensor_.dtype());
  std::vector<size_t> offsets;
  for (int64_t batch = 0; batch < extents[0]; ++batch) {
    for (int64_t row = 0; row < extents[1]; ++row) {
      const int64_t start = batch * strides[0] + row * strides[1];
      for (int64_t column = 0; column < extents[2]; ++column) {
        offsets.push_back(first + (start + column * strides[2]) * size);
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

}  // namespace tilejit::verify
