#pragma once

#include <memory>
#include <vector>

#include "codegen/ops/gemm/hopper/pipeline.hpp"
#include "codegen/ops/gemm/hopper/tiles.hpp"
#include "codegen/ops/gemm/mma/pipeline.hpp"
#include "codegen/ops/gemm/mma/tiles.hpp"
#include "codegen/ops/gemm/op.hpp"
#include "codegen/ops/gemm/packed/pipeline.hpp"
#include "codegen/ops/gemm/select/catalog.hpp"
#include "codegen/ops/gemm/select/pinned.hpp"

namespace tilejit::gemm {

using hopper::kLargeM;
using hopper::kMidM;
using hopper::kSmallM;
using mma::kGeneral;

/// The tile need not be in the catalog.
inline std::shared_ptr<const Kernel> kernel_of(const Tile& tile, const Variant& variant,
                                               const Target& target = kDefaultTarget) {
  if (variant.b.is_packed()) return packed::pipeline().lay_out(tile, variant, target);
  return (tile.family == kGeneral ? mma::pipeline() : hopper::pipeline())
      .lay_out(tile, variant, target);
}

/// The two 16-bit types, with each output and each order of the inputs.
inline std::vector<Gemm> plain_problems() {
  std::vector<Gemm> problems;
  for (const DType dtype : {DType::bf16, DType::f16}) {
    for (const DType out : {dtype, DType::f32}) {
      for (const Major a : {Major::row, Major::column}) {
        for (const Major b : {Major::row, Major::column})
          problems.push_back({0, 0, dtype, out, a, b});
      }
    }
  }
  return problems;
}

/// Between them, each kind of scale, output, operand and grouping.
inline std::vector<Gemm> featured_problems() {
  using enum EpilogueOperand::Kind;
  constexpr DType e4m3 = DType::e4m3;
  const std::string gated = "silu(gate) * up";
  const std::string busy = "gelu(acc * alpha + bias) * weight + r";
  const std::vector<EpilogueOperand> operands = {
      {"alpha"}, {"bias", row}, {"weight", column, DType::f32}, {"r", matrix}};
  return {{.dtype = e4m3, .scaling = Scaling::block},
          {.dtype = e4m3, .scaling = Scaling::block, .grouping = Grouping::sorted, .groups = 8},
          {.dtype = e4m3,
           .out_dtype = e4m3,
           .scaling = Scaling::block,
           .epilogue = gated,
           .grouping = Grouping::sorted,
           .groups = 8},
          {.dtype = e4m3, .out_dtype = DType::f32, .scaling = Scaling::block, .epilogue = gated},
          {.dtype = DType::e5m2, .out_dtype = DType::f16, .b_dtype = e4m3},
          {.dtype = e4m3,
           .scaling = Scaling::row,
           .epilogue = busy,
           .operands = operands,
           .grouping = Grouping::masked,
           .groups = 8},
          {.epilogue = gated},
          {.epilogue = busy, .operands = operands},
          {.out_dtype = e4m3},
          {.dtype = DType::f16,
           .b_major = Major::column,
           .epilogue = gated,
           .grouping = Grouping::masked,
           .groups = 8}};
}

/// Between them, each decoder with both dtypes, each number of parts, and each epilogue and
/// grouping.
inline std::vector<Gemm> packed_problems() {
  using enum EpilogueOperand::Kind;
  const std::string gated = "silu(gate) * up";
  constexpr DType f16 = DType::f16;
  return {{.k = 4096, .b_format = "int4_g128"},
          {.k = 128, .b_format = "int4_g128"},
          {.k = 128, .dtype = f16, .epilogue = gated, .b_format = "int4_g32_zp"},
          {.k = 4096,
           .epilogue = "acc + bias + r",
           .operands = {{"bias", row}, {"r", matrix}},
           .b_format = "int8_g64_zp"},
          {.k = 768, .dtype = f16, .out_dtype = DType::f32, .b_format = "int8_channel"},
          {.k = 2880,
           .epilogue = gated,
           .grouping = Grouping::sorted,
           .groups = 8,
           .b_format = "mxfp4"},
          {.k = 4096, .b_format = "nvfp4"},
          {.k = 128, .dtype = f16, .grouping = Grouping::masked, .groups = 8, .b_format = "nvfp4"},
          {.k = 4096, .b_format = "e4m3_block"}};
}

}  // namespace tilejit::gemm
