#pragma once

#include <cstdint>

#include "codegen/base/call.hpp"
#include "codegen/ops/pack/checkpoints.hpp"
#include "templates/packed/pack.cuh"
#include "templates/packed/unpack.cuh"

namespace tilejit::pack {

void check_problem(const Pack& problem);
void check_problem(const Unpack& problem);

/// The kernel's arguments. These refuse a call whose tensors do not suit the problem.
PackParams params_of(const Pack& problem, const Call& call);
UnpackParams params_of(const Unpack& problem, const Call& call);

}  // namespace tilejit::pack
