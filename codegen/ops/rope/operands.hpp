#pragma once

#include "codegen/base/call.hpp"
#include "templates/rope/params.cuh"
#include "tilejit/rope.hpp"

namespace tilejit::rope {

void check_operands(const Rope& problem, const Call& call);

/// The kernel's argument, for a call that passed.
RopeParams params_of(const Call& call);

}  // namespace tilejit::rope
