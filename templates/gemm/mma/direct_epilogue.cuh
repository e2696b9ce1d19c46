#pragma once

// Small tiles, and those of f32, are stored straight from registers.

#include "gemm/output_tile.cuh"
#include "tile/global_access.cuh"

TJ_DEVICE void store_tile(const Params& p, OutputTile tile, const f32 (&sums)[Accumulator::slots]) {
  store_slots<Accumulator>(output_window(p, tile), sums);
}
