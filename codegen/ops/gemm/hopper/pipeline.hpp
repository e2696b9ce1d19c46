#pragma once

// The pipeline for Hopper. It is persistent and warp-specialised: one thread feeds a ring of stages
// through TMA, and one or two warpgroups multiply them with wgmma.

#include "codegen/ops/gemm/pipeline/pipeline.hpp"

namespace tilejit::gemm::hopper {

const Pipeline& pipeline();

}  // namespace tilejit::gemm::hopper
