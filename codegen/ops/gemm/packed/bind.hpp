#pragma once

#include "codegen/ops/gemm/packed/specs.hpp"

namespace tilejit::gemm::packed {

void bind_launch(const Footprint& kernel, Arguments& arguments, const Schedule& schedule,
                 Launch launch, Launcher launcher);

}  // namespace tilejit::gemm::packed
