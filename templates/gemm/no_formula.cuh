#pragma once

#include "gemm/output_tile.cuh"

// The sums are stored as they are.
TJ_DEVICE void apply_formula(const Params& /*p*/, OutputTile /*tile*/, Sums& /*sums*/) {}
