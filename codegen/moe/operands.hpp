#pragma once

#include <array>

#include "codegen/call.hpp"
#include "tilejit/moe.hpp"

namespace tilejit::moe {

inline DType weight_dtype_of(const Moe& problem) {
  return problem.weight_dtype.value_or(problem.dtype);
}

inline bool is_fp8(const Moe& problem) { return problem.weight_dtype == DType::e4m3; }

std::array<Operand, 11> operands_of(const MoeArgs& args);

/// Each token is `top_k` rows of a GEMM.
int64_t most_tokens(const Moe& problem);

void check_problem(const Moe& problem);
void check_tokens(const Moe& problem, Range tokens);

/// The number of tokens in a call, from the shape of `tokens` alone.
int64_t tokens_of(const Moe& problem, const Call& call);

/// Checks all but the workspace, and the rules on the weights' strides, which are the GEMMs' own.
void check_operands(const Moe& problem, const Call& call);

}  // namespace tilejit::moe
