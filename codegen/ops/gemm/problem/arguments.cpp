#include "codegen/ops/gemm/problem/arguments.hpp"

#include <bit>

#include "codegen/base/arithmetic.hpp"

namespace tilejit::gemm {
namespace {

GemmOperand& values_in(GemmParams& params, int side) {
  return *std::array{&params.a, &params.b[0], &params.b[1], &params.out}[side];
}

GemmTable& table_in(GemmParams& params, const OperandSpec& spec) {
  if (spec.kind == OperandSpec::Kind::of_epilogue) return params.operands[spec.index];
  return *std::array{&params.a_scales, &params.b_scales[0], &params.b_scales[1],
                     &params.out_scales}[spec.index];
}

GemmTable table_of(const OperandSpec& spec, const Call& call, const Sizes& sizes) {
  if (spec.may_be_number() && std::holds_alternative<Scalar>(call.find(spec.name)->value)) {
    const auto bits = static_cast<uint32_t>(call.element(spec.name, DType::f32)[0]);
    return {nullptr, {}, std::bit_cast<float>(bits)};
  }
  const Tensor& tensor = call.tensor(spec.name);
  const auto inner = static_cast<int>(spec.extents_as(tensor, sizes).size());
  GemmTable table = {tensor.data(), {}, 0};
  for (int i = 0; i <= inner; ++i) table.strides[i] = stride_at(tensor, inner - i);
  return table;
}

/// Each packed matrix counts as one line.
Matrices buffers_of(const Tensor& tensor) {
  const int64_t bytes = extent_at(tensor, 0);
  return {tensor.data(), tensor.dtype(), extent_at(tensor, 1), 1,
          bytes,         bytes,          stride_at(tensor, 1), true};
}

bool has_aligned_pairs(const GemmTable& matrix, DType dtype) {
  const auto first = reinterpret_cast<uintptr_t>(matrix.data) / size_of(dtype);
  return (first | matrix.strides[0] | matrix.strides[1]) % 2 == 0;
}

}  // namespace

Matrices matrices_of(const Tensor& tensor, Major major) {
  const int along = major == Major::row ? 0 : 1;
  Matrices matrices = {.data = tensor.data(),
                       .dtype = tensor.dtype(),
                       .batch = extent_at(tensor, 2),
                       .lines = extent_at(tensor, 1 - along),
                       .length = extent_at(tensor, along),
                       .pitch = stride_at(tensor, 1 - along),
                       .batch_stride = stride_at(tensor, 2)};
  matrices.suits_tma =
      !is_empty(tensor) &&
      (major == Major::row ? has_aligned_rows(tensor) : has_aligned_rows(tensor.transposed()));
  // A single line may be given any pitch, so it gets one that TMA takes.
  if (matrices.lines == 1) matrices.pitch = round_up(matrices.length, 16);
  return matrices;
}

Arguments::Arguments(const OperandTable& table, const Call& call) {
  const Tensor& out = call.tensor("out");
  const Sizes sizes = table.sizes_with(extent_at(out, 1), extent_at(out, 2));
  params.matrices_take_pairs = table.n % 2 == 0;
  for (const OperandSpec& spec : table.specs) {
    if (spec.kind <= OperandSpec::Kind::packed) {
      const Tensor& tensor = call.tensor(spec.name);
      const Matrices& found = matrices[spec.index] =
          spec.major ? matrices_of(tensor, *spec.major) : buffers_of(tensor);
      values_in(params, spec.index) = {found.data, found.pitch, found.batch_stride};
      if (!spec.is(Side::out)) ++input_count;
    } else if (spec.kind == OperandSpec::Kind::routing) {
      const Tensor& routing = call.tensor(spec.name);
      params.routing = static_cast<const int*>(routing.data());
      params.routing_is_wide = routing.dtype() == DType::i64;
      params.routing_is_settled = call.routing_is_settled;
    } else {
      const GemmTable& bound = table_in(params, spec) = table_of(spec, call, sizes);
      if (!spec.is_matrix_of_epilogue()) continue;
      is_in_place = is_in_place || bound.data == params.out.data;
      params.matrices_take_pairs =
          params.matrices_take_pairs && has_aligned_pairs(bound, spec.dtype);
    }
  }
  params.m = static_cast<int>(sizes.m);
  params.n = static_cast<int>(table.n);
  params.k = static_cast<int>(table.k);
  params.scales_are_powers_of_two = table.scale_fmt == ScaleFormat::ue8m0;
  params.groups = static_cast<int>(table.groups);
}

}  // namespace tilejit::gemm
