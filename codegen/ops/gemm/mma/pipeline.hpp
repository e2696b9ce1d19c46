#pragma once

// The pipeline for any GPU since sm_80 and for operands at any alignment. Every thread copies tiles
// with `cp.async` or plain loads, and multiplies them with `mma.sync`.

#include "codegen/ops/gemm/pipeline/pipeline.hpp"

namespace tilejit::gemm::mma {

const Pipeline& pipeline();

}  // namespace tilejit::gemm::mma
