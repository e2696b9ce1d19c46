#pragma once

#include "codegen/ops/custom/tiles.hpp"
#include "codegen/program/program.hpp"

namespace tilejit::custom {

KernelSource emit(const Custom& kernel, const Tiles& tiles, const Program& program);

}  // namespace tilejit::custom
