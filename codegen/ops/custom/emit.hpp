#pragma once

#include "codegen/ops/custom/program.hpp"
#include "codegen/ops/custom/tiles.hpp"

namespace tilejit::custom {

KernelSource emit(const Custom& kernel, const Tiles& tiles, const Program& program);

}  // namespace tilejit::custom
