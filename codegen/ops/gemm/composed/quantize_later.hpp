#pragma once

// An FP8 output needs tiles as wide as a scale covers, and at small M those would leave most SMs
// idle. There the GEMM writes f32 to a workspace, and a second launch quantises it to the same
// bits.

#include "codegen/base/op.hpp"
#include "codegen/ops/gemm/problem/schema.hpp"
#include "codegen/ops/gemm/problem/variant.hpp"

namespace tilejit::gemm {

inline bool can_quantize_later(const Variant& variant) {
  return variant.out.is_scaled() && !variant.is_routed();
}

std::unique_ptr<Op> make_op_quantizing_later(const Statement<Gemm>& statement);

}  // namespace tilejit::gemm
