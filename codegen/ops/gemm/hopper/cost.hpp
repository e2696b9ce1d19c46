#pragma once

#include "codegen/ops/gemm/hopper/constants.hpp"
#include "codegen/ops/gemm/hopper/specs.hpp"

namespace tilejit::gemm::hopper {

Estimate estimate_time(const Footprint& kernel, const Schedule& schedule, const Work& work,
                       const Constants& constants);

}  // namespace tilejit::gemm::hopper
