#pragma once

#include "codegen/gemm/config.hpp"
#include "codegen/op.hpp"

namespace tilejit::gemm {

KernelSource emit(const Tile& tile, const Variant& variant);

/// The kernel that adds up the parts of a split K has a thread for each element of this tile.
inline constexpr Tile kSummingTile = {.m = 8, .n = 32, .k = 1};

KernelSource emit_summing(const Variant& variant);

}  // namespace tilejit::gemm
