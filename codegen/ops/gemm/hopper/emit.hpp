#pragma once

#include "codegen/ops/gemm/hopper/specs.hpp"

namespace tilejit::gemm::hopper {

KernelSource emit_source(const Footprint& kernel, std::string_view formula);

}  // namespace tilejit::gemm::hopper
