#pragma once

// The second launch of a split K: adds the parts' sums in their order, and stores as any GEMM does.
// `p.a` is the batch of those sums, and `p.k` their number.
//
// Generated above: Accumulator, with one slot; TileWalk and `apply_formula`.

#include "gemm/output_tile.cuh"
#include "ptx/overlap.cuh"
#include "tile/global_access.cuh"

TJ_DEVICE void sum_parts(const GemmParams& p) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  for (TileWalk walk(p); !walk.done(); walk.next()) {
    const OutputTile tile = walk.tile();
    const int row = min(tile.m + int(Accumulator::row(threadIdx.x, 0)), p.m - 1);
    const int column = min(tile.n + int(Accumulator::column(threadIdx.x, 0)), p.n - 1);
    const f32* first = static_cast<const f32*>(p.a.data) + row * p.a.pitch + column;

    // All the loads are in flight at once.
    f32 parts[kMostParts];
#pragma unroll
    for (int i = 0; i < kMostParts; ++i) parts[i] = i < p.k ? first[i * p.a.batch_stride] : 0;
    Sums sums = {};
#pragma unroll
    for (const f32 part : parts) sums[0][0] += part;

    apply_formula(p, tile, sums);
    store_slots<Accumulator>(output_window(p, tile), sums[0]);
  }
}
