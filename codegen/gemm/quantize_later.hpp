#pragma once

// An FP8 output needs tiles as wide as a scale covers, and at small M those would leave most SMs
// idle. There the GEMM writes f32 to a workspace, and a second launch quantises it to the same
// bits.

#include "codegen/gemm/kernels.hpp"

namespace tilejit::gemm {

/// It also serves calls with fewer rows.
int64_t bytes_to_quantize_later(const Call& call);

std::unique_ptr<KernelSet> quantizing_later(const Statement& statement, const Target& target);

}  // namespace tilejit::gemm
