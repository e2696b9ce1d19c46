#pragma once

// A tile that quantises its own output is 128 columns wide, and with few rows there are too few
// such tiles to fill the GPU. Then narrow tiles write f32, and a second launch quantises that, to
// the same bits.

#include <memory>

#include "codegen/op.hpp"
#include "tilejit/gemm.hpp"

namespace tilejit::gemm {

Gemm with_f32_output(Gemm problem);

/// The workspace of a call, which is none if it has enough rows for one launch.
int64_t bytes_to_quantize_later(const Call& call);

/// The kernels for every M. `m` is what the problem is explained for.
std::unique_ptr<KernelSet> quantizing_later(std::unique_ptr<KernelSet> fused,
                                            std::unique_ptr<KernelSet> in_f32, Range m,
                                            const Target& target);

}  // namespace tilejit::gemm
