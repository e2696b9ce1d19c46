#pragma once

#include "codegen/custom/program.hpp"
#include "codegen/custom/tiles.hpp"

namespace tilejit::custom {

KernelSource emit(const Custom& kernel, const Tiles& tiles, const Program& program);

}  // namespace tilejit::custom
