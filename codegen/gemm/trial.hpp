#pragma once

#include <vector>

#include "codegen/tunable.hpp"
#include "tilejit/gemm.hpp"

namespace tilejit::gemm {

/// Packed operands for one call. Sorted rows fall to groups at random, and masked groups are full.
std::vector<TrialOperand> trial_operands(const Gemm& problem, int64_t batch, int64_t m);

}  // namespace tilejit::gemm
