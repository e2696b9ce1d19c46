#pragma once

#include <vector>

#include "codegen/gemm/config.hpp"

namespace tilejit::gemm {

inline std::vector<Variant> every_variant() {
  std::vector<Variant> variants;
  for (const DType dtype : {DType::bf16, DType::f16}) {
    for (const DType out : {dtype, DType::f32}) {
      for (const Major a : {Major::row, Major::column}) {
        for (const Major b : {Major::row, Major::column}) variants.push_back({dtype, out, a, b});
      }
    }
  }
  return variants;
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

}  // namespace tilejit::gemm
