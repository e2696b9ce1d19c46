#pragma once

#include "codegen/ops/gemm/mma/tiles.hpp"

namespace tilejit::gemm::mma {

Specs specs_of(const Footprint& kernel);
KernelSource emit_source(const Footprint& kernel, std::string_view formula);

}  // namespace tilejit::gemm::mma
