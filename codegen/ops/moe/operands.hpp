#pragma once

#include "codegen/base/call.hpp"
#include "codegen/base/format.hpp"
#include "tilejit/moe.hpp"

namespace tilejit::moe {

inline DType weight_dtype_of(const Moe& problem) {
  return problem.weight_dtype.value_or(problem.dtype);
}

/// The formats of a checked problem's weights, and of the rows that they are multiplied with.
const Format& weight_format_of(const Moe& problem);
const Format& row_format_of(const Moe& problem);

/// Each token is `top_k` rows of a GEMM.
int64_t most_tokens(const Moe& problem);

void check_problem(const Moe& problem);
void check_tokens(const Moe& problem, Range tokens);

/// The number of tokens in a call, from the shape of `tokens` alone.
int64_t tokens_of(const Moe& problem, const Call& call);

/// Checks all but the workspace, and the rules on the weights' strides, which are the GEMMs' own.
void check_operands(const Moe& problem, const Call& call);

}  // namespace tilejit::moe
