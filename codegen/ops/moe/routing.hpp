#pragma once

// The layer's own two kernels. Each takes the call of its step.

#include <memory>

#include "codegen/base/op.hpp"
#include "tilejit/moe.hpp"

namespace tilejit::moe {

std::unique_ptr<KernelSet> gather_kernel(const Moe& problem);
std::unique_ptr<KernelSet> combine_kernel(const Moe& problem);

}  // namespace tilejit::moe
