#pragma once

// The tensor cores make the whole sum. Its steps of 16 are those of the Hopper pipeline, and so are
// its bits.

#include "gemm/mma/fragments.cuh"

struct Summing {
  TJ_DEVICE Summing(const Params& /*p*/, OutputTile /*tile*/) {}
  TJ_DEVICE void begin_step(int /*step*/) {}
  TJ_DEVICE void add(Sums& sums, const Fragments& fragments, int /*slice*/) {
    fragments.add_products_to(sums);
  }
};
