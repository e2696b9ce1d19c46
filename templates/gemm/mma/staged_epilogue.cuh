#pragma once

// Stores a tile of 16-bit results 16 bytes at a time, with neighbouring lanes along a row.

#include "gemm/mma/staging.cuh"
#include "tile/segment.cuh"

TJ_DEVICE void store_tile(const Params& p, OutputTile tile, const f32 (&sums)[Accumulator::slots]) {
  constexpr int kRun = 16 / sizeof(Out);
  constexpr int kLanes = kTileN / kRun;
  stage_results(sums);
  const Window<Out> out = output_window(p, tile);
  const int column = threadIdx.x % kLanes * kRun;
#pragma unroll 4
  for (int row = threadIdx.x / kLanes; row < out.rows; row += Accumulator::threads / kLanes) {
    Segment<Out, kRun> segment;
    segment.load_whole(staged_row(row) + column);
    segment.store(out.first + row * out.pitch + column, out.columns - column);
  }
}
