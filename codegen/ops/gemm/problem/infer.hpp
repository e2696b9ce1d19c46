#pragma once

// What the tensors of a one-shot call tell of its problem.

#include <llvm/ADT/SmallVector.h>

#include "tilejit/gemm.hpp"

namespace tilejit::gemm {

/// The problem that these tensors pose, but for its scaling. It leaves most checks to `check_call`.
Gemm infer_problem(const GemmArgs& args);

using Scalings = llvm::SmallVector<Scaling, 3>;

/// The scaling that the call states, or else each that its scales can be read by with one and the
/// same result. There is at least one. It rewrites `args` so that a plan with any of them reads the
/// scales in that way. docs/gemm.md gives the rule.
Scalings settle_scaling(GemmArgs& args);

}  // namespace tilejit::gemm
