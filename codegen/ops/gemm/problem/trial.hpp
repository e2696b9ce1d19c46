#pragma once

#include <vector>

#include "codegen/base/tunable.hpp"
#include "codegen/ops/gemm/problem/operands.hpp"

namespace tilejit::gemm {

/// Operands for one call, which are packed but for the inputs' lines: each of those is padded to a
/// multiple of `line_alignment` bytes. Sorted rows fall to groups at random, and masked groups are
/// full.
std::vector<TrialOperand> trial_operands(const OperandTable& table, int64_t batch, int64_t m,
                                         int line_alignment = 1);

}  // namespace tilejit::gemm
