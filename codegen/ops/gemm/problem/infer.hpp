#pragma once

#include "tilejit/gemm.hpp"

namespace tilejit::gemm {

/// The problem that these tensors pose. It leaves most checks to `check_call`.
Gemm infer_problem(const GemmArgs& args);

}  // namespace tilejit::gemm
