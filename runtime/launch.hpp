#pragma once

#include "codegen/op.hpp"
#include "runtime/driver.hpp"

namespace tilejit {

/// Checks a tensor map against the rules, so that a refusal has a reason, then has the driver
/// encode it.
void encode(const TensorMapSpec& spec, CUtensorMap& map);

/// Queues a kernel in the current context. Allocates nothing.
void launch(CUkernel kernel, const Launch& launch, const Target& target, CUstream stream);

}  // namespace tilejit
