#pragma once

#include "codegen/gemm/config.hpp"
#include "codegen/gemm/operands.hpp"
#include "codegen/gemm/specs.hpp"
#include "codegen/op.hpp"

namespace tilejit::gemm {

/// Turns a chosen kernel, its schedule and a call's operands into a launch.
void bind(int kernel, const Footprint& footprint, const Schedule& schedule, const Work& work,
          const CallMatrices& operands, bool overlap, Launcher launcher);

}  // namespace tilejit::gemm
