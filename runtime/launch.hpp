#pragma once

#include "codegen/base/op.hpp"
#include "runtime/driver.hpp"

namespace tilejit {

/// What the driver itself makes of a map.
CUresult encode_unchecked(const TensorMapSpec& spec, TensorMap& map);

/// Queues a kernel in the current context. Allocates nothing.
void launch(CUkernel kernel, const Launch& launch, const Target& target, CUstream stream);

}  // namespace tilejit
