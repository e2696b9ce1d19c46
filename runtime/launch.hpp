#pragma once

#include "codegen/base/op.hpp"
#include "runtime/driver.hpp"

namespace tilejit {

/// Passes a map to the driver without tilejit's own checks, and returns the driver's result.
CUresult encode_unchecked(const TensorMapSpec& spec, TensorMap& map);

/// Queues a kernel in the current context. Allocates nothing.
void launch(CUkernel kernel, const Launch& launch, const Target& target, CUstream stream);

}  // namespace tilejit
