#pragma once

#include "codegen/ops/gemm/hopper/specs.hpp"

namespace tilejit::gemm::hopper {

void bind_launch(const Footprint& kernel, Arguments& arguments, const Schedule& schedule,
                 Launch launch, Launcher launcher);

}  // namespace tilejit::gemm::hopper
