#pragma once

// The checks on a call's operands.

#include "codegen/base/call.hpp"
#include "tilejit/moe.hpp"

namespace tilejit::moe {

/// The number of tokens in a call, from the shape of `tokens` alone.
int64_t tokens_of(const Moe& problem, const Call& call);

/// Checks all but the workspace, and the rules on the weights' strides, which are the GEMMs' own.
void check_operands(const Moe& problem, const Call& call);

}  // namespace tilejit::moe
