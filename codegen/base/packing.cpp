#include "codegen/base/packing.hpp"

#include <array>
#include <bit>

#include <fmt/ranges.h>

#include "codegen/base/arithmetic.hpp"
#include "codegen/base/refuse.hpp"
#include "codegen/base/views.hpp"

namespace tilejit {
namespace {

/// These are in the order of their enums.
constexpr std::array<std::string_view, 4> kCodeTypes = {"u4", "u8", "e2m1", "e4m3"};
constexpr std::array<std::string_view, 4> kScaleTypes = {"activation", "f32", "e8m0", "e4m3"};

CodeType code_type_of(const NumberType& element) {
  if (element.exponent_bits == 0) return element.bits == 4 ? CodeType::u4 : CodeType::u8;
  return element.bits == 4 ? CodeType::e2m1 : CodeType::e4m3;
}

ScaleType scale_type_of(const Format& format) {
  if (format.scale == kF32) return ScaleType::f32;
  if (format.scale == kE8m0) return ScaleType::e8m0;
  return format.scale == kE4m3 ? ScaleType::e4m3 : ScaleType::activation;
}

/// A part has at least two blocks, and making the parts equal adds at most an eighth to K.
int most_parts_of(int64_t k) {
  const int64_t blocks = ceil_div(k, kBlockColumns);
  int parts = 4;
  while (parts > 1 && (blocks < 2 * parts || 8 * round_up(blocks, parts) > 9 * blocks)) parts /= 2;
  return parts;
}

}  // namespace

Packing packing_of(const Format& format, DType dtype) {
  return {.code = code_type_of(format.element),
          .scale = scale_type_of(format),
          .group = format.has_block_scales() ? format.block.columns : kBlockColumns,
          .has_zero_points = format.has_zero_points,
          .has_global_scales = format.has_global_scale,
          .is_f16 = dtype == DType::f16};
}

std::string packing_name(const Packing& packing) {
  return fmt::format("{}_g{}{}", kCodeTypes.at(static_cast<size_t>(packing.code)), packing.group,
                     packing.has_zero_points ? "_zp" : "");
}

std::string packing_source(const Packing& packing) {
  return fmt::format(
      "{{.code = CodeType::{}, .scale = ScaleType::{}, .group = {},\n"
      "    .has_zero_points = {}, .has_global_scales = {}, .is_f16 = {}}}",
      kCodeTypes.at(static_cast<size_t>(packing.code)),
      kScaleTypes.at(static_cast<size_t>(packing.scale)), packing.group, packing.has_zero_points,
      packing.has_global_scales, packing.is_f16);
}

int parts_of_k(int64_t n, int64_t k) {
  // With this many panels, a warp for each is enough to keep memory busy.
  constexpr int64_t kManyRows = 12288;
  return n >= kManyRows ? 1 : most_parts_of(k);
}

void check_packable(std::string_view op, const Format& format, DType dtype, int64_t n, int64_t k) {
  constexpr int64_t kMost = 1 << 30;
  if (dtype != DType::bf16 && dtype != DType::f16) {
    refuse("{}: dtype is {}, but {} weights are multiplied by bf16 or f16", op, name_of(dtype),
           format.name);
  }
  if (n < 0 || n > kMost || k < 0 || k > kMost ||
      round_up(n, kPanelRows) * round_up(k, kBlockColumns) > kMaxSpan / 2) {
    refuse("{}: n is {} and k is {}, but each must be 0 to 2^30, and their product at most 2^39",
           op, n, k);
  }
  if (format.block.rows == 1 && format.has_block_scales() && k % format.block.columns != 0) {
    refuse("{}: k is {}, but must be a multiple of {}'s group, {}", op, k, format.name,
           format.block.columns);
  }
}

PackedShape packed_shape(const Packing& packing, int64_t n, int64_t k) {
  const int64_t panels = ceil_div(n, kPanelRows);
  const int64_t blocks = round_up(ceil_div(k, kBlockColumns), most_parts_of(k));
  const int64_t end_of_panels = panels * blocks * packing.block_bytes();
  const int64_t global_scales =
      packing.has_global_scales ? panels * kPanelRows * int64_t{sizeof(GlobalScale)} : 0;
  // A buffer is never empty. One for f16 is made longer than one for bf16, so that neither is ever
  // taken for the other.
  const int slack = packing.is_f16 ? 256 : 128;
  return {static_cast<int>(panels), static_cast<int>(blocks), end_of_panels,
          round_up(end_of_panels + global_scales + slack, 128)};
}

void check_packed(std::string_view op, std::string_view name, const Tensor& tensor, int64_t bytes) {
  if (tensor.rank() < 1 || tensor.rank() > 2 || extent_at(tensor, 0) != bytes) {
    refuse(
        "{}: {} is [{}], but weights that are packed for this format, dtype, n and k are [{}], or "
        "[G, {}] for a stack",
        op, name, fmt::join(tensor.extents(), ", "), bytes, bytes);
  }
  if (stride_at(tensor, 0) != 1 || stride_at(tensor, 1) < 0 ||
      (std::bit_cast<intptr_t>(tensor.data()) | stride_at(tensor, 1)) % 16 != 0) {
    refuse(
        "{}: {} is {}, but each packed matrix must be contiguous, and start at a multiple of 16 "
        "bytes",
        op, name, describe(tensor));
  }
}

}  // namespace tilejit
