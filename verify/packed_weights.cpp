#include "verify/packed_weights.hpp"

#include <cmath>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/format.hpp"
#include "codegen/base/views.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit::verify {
namespace {

Tensor entry_at(const Tensor& stack, int64_t index) {
  return {
      static_cast<std::byte*>(stack.data()) + index * stack.strides()[0] * size_of(stack.dtype()),
      stack.dtype(), stack.extents().subspan(1), stack.strides().subspan(1)};
}

}  // namespace

RandomCheckpoint::RandomCheckpoint(const Unpack& weights, uint64_t seed, double magnitude)
    : problem_{weights.n, weights.k, weights.format, weights.dtype} {
  const auto& format = packed_format("format", weights.format);
  const int64_t n = weights.n;
  const int bits = format.element.bits;
  const int64_t rows = format.block.rows > 0 ? ceil_div(n, format.block.rows) : 1;
  const int64_t groups = format.has_block_scales() ? ceil_div(weights.k, format.block.columns) : 1;
  const Uniform any = {seed};
  if (format.element.exponent_bits == 0) {
    args_.codes = add(DType::i32, n, ceil_div(weights.k * bits, 32), any);
    if (format.has_zero_points)
      args_.zero_points = add(DType::i32, ceil_div(n * bits, 32), groups, Uniform{seed + 1});
    magnitude /= 1 << (bits - 2);
  } else if (format.element == kE2m1) {
    args_.codes = add(DType::u8, n, weights.k / 2, any);
    magnitude /= 3;
  } else {
    args_.codes = add(DType::e4m3, n, weights.k, Normal{seed});
  }

  const int power = std::ilogb(magnitude);
  if (format.scale == kE8m0) {
    args_.scales = add(DType::u8, rows, groups, Uniform{seed + 2, 126 + power, 128 + power});
  } else if (format.has_global_scale) {
    args_.scales = add(DType::e4m3, rows, groups, Uniform{seed + 2, 0.5, 2.0});
    args_.global_scales =
        add(DType::f32, 1, 1, Constant{std::ldexp(1, static_cast<int>(seed % 2) - power)});
  } else {
    args_.scales = add(DType::f32, rows, groups, Uniform{seed + 2, magnitude / 2, magnitude * 2});
  }
}

PackArgs RandomCheckpoint::args(const Tensor& out) const {
  PackArgs args = args_;
  args.out = out;
  return args;
}

Tensor RandomCheckpoint::add(DType dtype, int64_t rows, int64_t columns, const Pattern& pattern) {
  const Tensor tensor = entry_at(tensors_.emplace_back(dtype, 1, rows, columns).tensor(), 0);
  fill(tensor, pattern);
  return tensor;
}

Tensor add_packed(std::vector<Matrix>& owner, const Unpack& weights, int64_t count, uint64_t seed,
                  double magnitude, bool has_guards) {
  const int64_t bytes = packed_bytes(weights.format, weights.dtype, weights.n, weights.k);
  const Tensor stack = entry_at(
      owner.emplace_back(DType::u8, 1, count, bytes, Placement{.has_guards = has_guards}).tensor(),
      0);
  for (int64_t i = 0; i < count; ++i) {
    const RandomCheckpoint checkpoint(weights, (seed << 32) + 3 * i, magnitude);
    helper_runtime()
        .plan(checkpoint.problem())
        .run(checkpoint.args(entry_at(stack, i)), Gpu::get().stream);
    Gpu::get().sync();
  }
  return stack;
}

Matrix unpacked(const Unpack& weights, const Tensor& packed) {
  Matrix matrix(weights.dtype, extent_at(packed, 1), weights.n, weights.k);
  const Tensor out = packed.rank() == 1 ? entry_at(matrix.tensor(), 0) : matrix.tensor();
  helper_runtime().plan(weights).run({packed, out}, Gpu::get().stream);
  return matrix;
}

}  // namespace tilejit::verify
