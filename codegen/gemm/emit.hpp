#pragma once

#include "codegen/gemm/config.hpp"
#include "codegen/op.hpp"

namespace tilejit::gemm {

KernelSource emit(const Tile& tile, const Variant& variant);

}  // namespace tilejit::gemm
