#pragma once

// The order in which blocks take tiles, which every pipeline shares. templates/gemm/output_tile.cuh
// has the device's side.

#include "codegen/ops/gemm/pipeline/work.hpp"
#include "codegen/ops/gemm/problem/arguments.hpp"

namespace tilejit::gemm {

int clusters_at_once(Cluster cluster, int sms);

/// Counts the units and waves of a persistent grid, and leaves the threads and stages unset.
Schedule plan_walk(const Tile& tile, Cluster cluster, const Work& work, bool is_grouped);

/// A tile that would hang over the edge is moved back inside, but only to a multiple of these.
struct TileStarts {
  int rows = 1;
  int columns = 8;
};

/// Boxes and vectors must start at multiples of 16 bytes along a contiguous dimension.
TileStarts usual_starts(const Tile& tile, const Variant& variant);

UnitGrid grid_of(const Tile& tile, TileStarts starts, const Schedule& schedule,
                 const Arguments& arguments);

}  // namespace tilejit::gemm
