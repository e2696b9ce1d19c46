#pragma once

#include "codegen/ops/gemm/pipeline/pipeline.hpp"

namespace tilejit::gemm::packed {

/// Multiplies 16-bit activations by packed weights, which it decodes in registers. The weights are
/// the tensor cores' first operand.
const Pipeline& pipeline();

}  // namespace tilejit::gemm::packed
