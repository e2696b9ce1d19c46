#pragma once

#include "codegen/gemm/config.hpp"
#include "codegen/gemm/specs.hpp"

namespace tilejit::gemm {

/// How a launch of this kernel would cover the work, whose output must not be empty.
Schedule make_schedule(const Footprint& kernel, Pairing pairing, const Work& work);

}  // namespace tilejit::gemm
