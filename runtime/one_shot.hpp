#pragma once

#include "tilejit/runtime.hpp"

namespace tilejit {

/// The plan for a GEMM whose problem was taken from its tensors. It settles the scaling, and
/// rewrites `args` to suit the plan. Where several scalings give the same result, one whose kernels
/// are at hand is preferred, so a cache that was warmed for any of them serves.
Plan<GemmArgs> plan_one_shot(const Runtime& runtime, Gemm problem, GemmArgs& args, Stream stream,
                             const LaunchOptions& options);

}  // namespace tilejit
