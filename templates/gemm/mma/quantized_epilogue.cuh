#pragma once

// Stores a tile as e4m3, as the op "quantize" would. It is as wide as one scale covers.

#include "gemm/mma/staging.cuh"
#include "quantize/segments.cuh"

TJ_DEVICE void store_tile(const Params& p, OutputTile tile, const f32 (&sums)[Accumulator::slots]) {
  constexpr int kLanes = kTileN / kSegmentColumns;
  stage_results(sums);
  const Window<Out> out = output_window(p, tile);
  const int column = threadIdx.x % kLanes * kSegmentColumns;
#pragma unroll 1
  for (int row = threadIdx.x / kLanes; row < kTileM; row += Accumulator::threads / kLanes) {
    quantize_in_block({row, column, row < out.rows ? out.columns - column : 0}, staged_row(row),
                      out.first + row * out.pitch,
                      entry_of<f32>(p.out_scales, tile.batch, tile.m + row, tile.n / kScaleBlock),
                      0, p.scales_are_powers_of_two);
  }
}
