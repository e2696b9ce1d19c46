#pragma once

#include "codegen/op.hpp"
#include "runtime/driver.hpp"

namespace tilejit {

/// Queues a kernel in the current context. Allocates nothing.
void launch(CUkernel kernel, const Launch& launch, const Target& target, CUstream stream);

}  // namespace tilejit
