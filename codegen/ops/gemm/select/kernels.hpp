#pragma once

#include <memory>

#include "codegen/base/op.hpp"
#include "codegen/ops/gemm/problem/schema.hpp"

namespace tilejit::gemm {

/// The kernels that the selector, or a tuning record, picks to do a call in one launch. Tiles are
/// chosen first of all for calls with a batch of `usual_batch`.
std::unique_ptr<KernelSet> selected_kernels(const Statement<Gemm>& statement, const Target& target,
                                            int64_t usual_batch = 1);

}  // namespace tilejit::gemm
