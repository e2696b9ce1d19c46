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

}  // namespace tilejit::gemm
