#pragma once

#include "codegen/gemm/config.hpp"
#include "codegen/gemm/specs.hpp"

namespace tilejit::gemm {

int clusters_at_once(Cluster cluster, int sms);

/// How a launch of this kernel would cover the work, whose output must not be empty.
Schedule make_schedule(const Footprint& kernel, Cluster cluster, const Work& work);

}  // namespace tilejit::gemm
