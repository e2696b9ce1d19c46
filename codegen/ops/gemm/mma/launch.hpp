#pragma once

#include "codegen/ops/gemm/mma/tiles.hpp"

namespace tilejit::gemm::mma {

Schedule make_schedule(const Footprint& kernel, Cluster cluster, const Work& work);

void bind_launch(const Footprint& kernel, Arguments& arguments, const Schedule& schedule,
                 Launch launch, Launcher launcher);

}  // namespace tilejit::gemm::mma
