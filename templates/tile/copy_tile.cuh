#pragma once

#include "ptx/shared.cuh"
#include "tile/window.cuh"

// All threads copy a tile of 16-bit elements to shared memory, 16 bytes at a time, as the
// distribution `Copy` shares it out. Elements outside the window become zero. An aligned window is
// copied asynchronously; any other is gathered an element at a time.
template <class Tile, class Copy>
TJ_DEVICE void copy_tile(u32 tile, const Window<const u16>& window) {
  constexpr int kRun = 8;
  constexpr int kRuns = Copy::slots / kRun;
  const u16* from[kRuns];
  u32 to[kRuns];
  int count[kRuns];
#pragma unroll
  for (int run = 0; run < kRuns; ++run) {
    const int row = Copy::row(threadIdx.x, run * kRun);
    const int column = Copy::column(threadIdx.x, run * kRun);
    const int left = Tile::row_major ? window.columns - column : window.rows - row;
    const i64 offset = Tile::row_major ? row * window.pitch + column : column * window.pitch + row;
    count[run] = window.holds(row, column) ? min(left, kRun) : 0;
    from[run] = window.first + (count[run] > 0 ? offset : 0);
    to[run] = tile + Tile::offset(row, column);
  }

  if (window.is_aligned(16)) {
#pragma unroll
    for (int run = 0; run < kRuns; ++run) copy_async(to[run], from[run], 2 * count[run]);
    return;
  }
  // Every load is issued before the first store, so that their latencies overlap.
  u32 words[kRuns][kRun / 2] = {};
#pragma unroll
  for (int run = 0; run < kRuns; ++run) {
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if (i < count[run]) words[run][i / 2] |= u32{from[run][i]} << i % 2 * 16;
    }
  }
#pragma unroll
  for (int run = 0; run < kRuns; ++run) store_shared(to[run], words[run]);
}
