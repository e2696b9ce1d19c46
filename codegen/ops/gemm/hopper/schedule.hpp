#pragma once

#include "codegen/ops/gemm/hopper/specs.hpp"

namespace tilejit::gemm::hopper {

Schedule make_schedule(const Footprint& kernel, Cluster cluster, const Work& work);

}  // namespace tilejit::gemm::hopper
