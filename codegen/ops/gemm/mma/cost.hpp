#pragma once

#include "codegen/ops/gemm/mma/constants.hpp"
#include "codegen/ops/gemm/mma/tiles.hpp"

namespace tilejit::gemm::mma {

Estimate estimate_time(const Footprint& kernel, const Schedule& schedule, const Work& work,
                       const Constants& c);

}  // namespace tilejit::gemm::mma
