#pragma once

// The second launch of a split K. It adds the sums of the parts of K in order, and then applies the
// epilogue and stores as any GEMM does. `p.a` is the batch of those sums, and `p.k` is their
// number.
//
// Generated above: Accumulator, with one slot; TileWalk and TileFormula.

#include "gemm/output_tile.cuh"
#include "ptx/overlap.cuh"
#include "tile/global_access.cuh"

TJ_DEVICE f32 sum_of_parts(const Params& p, OutputTile tile) {
  constexpr int kLoadsInFlight = 8;
  const int row = min(tile.m + int(Accumulator::row(threadIdx.x, 0)), p.m - 1);
  const int column = min(tile.n + int(Accumulator::column(threadIdx.x, 0)), p.n - 1);
  const f32* next = static_cast<const f32*>(p.a.data) + row * p.a.pitch + column;
  f32 sum = 0;
#pragma unroll 1
  for (int left = p.k; left > 0; left -= kLoadsInFlight) {
    f32 parts[kLoadsInFlight];
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i, next += p.a.batch_stride)
      parts[i] = i < left ? *next : 0;
#pragma unroll
    for (const f32 part : parts) sum += part;
  }
  return sum;
}

TJ_DEVICE void sum_parts(const Params& p) {
  TileWalk walk(p);
  OutputTile tile = walk.tile();
  wait_for_previous_kernel();
  let_next_kernel_start();
  while (true) {
    Sums sums = {{sum_of_parts(p, tile)}};
    TileFormula(p, tile).apply(sums);
    store_slots<Accumulator>(output_window(p, tile), sums[0]);
    if (walk.next(); walk.done()) return;
    tile = walk.tile();
  }
}
