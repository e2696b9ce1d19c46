#pragma once

#include <memory>

#include "codegen/ops/gemm/pipeline/pipeline.hpp"

namespace tilejit::gemm {

/// The op with the selector overruled, for the tuner and for tests: every call gets this kernel and
/// cluster.
std::unique_ptr<Op> make_pinned_op(const Gemm& problem, std::shared_ptr<const Kernel> kernel,
                                   Cluster cluster);

}  // namespace tilejit::gemm
