#pragma once

#include "codegen/ops/gemm/packed/specs.hpp"

namespace tilejit::gemm::packed {

/// The stages that one way's part of K takes.
int64_t steps_in_part(const Footprint& kernel, int64_t k);

Schedule make_schedule(const Footprint& kernel, Cluster cluster, const Work& work);

void bind_launch(const Footprint& kernel, Arguments& arguments, const Schedule& schedule,
                 Launch launch, Launcher launcher);

}  // namespace tilejit::gemm::packed
