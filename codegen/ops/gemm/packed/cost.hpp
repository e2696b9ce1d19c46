#pragma once

#include "codegen/ops/gemm/packed/constants.hpp"
#include "codegen/ops/gemm/packed/specs.hpp"

namespace tilejit::gemm::packed {

Estimate estimate_time(const Footprint& kernel, const Schedule& schedule, const Work& work,
                       const Constants& c);

}  // namespace tilejit::gemm::packed
