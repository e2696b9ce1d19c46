#pragma once

#include "gemm/output_tile.cuh"

// The sums are stored as they are.
struct TileFormula {
  TJ_DEVICE TileFormula(const Params& /*p*/, OutputTile /*tile*/) {}
  TJ_DEVICE void apply(Sums& /*sums*/) const {}
};
