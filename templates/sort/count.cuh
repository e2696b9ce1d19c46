#pragma once

// Counts the digits of each tile.
//
// Generated above: the distribution Items.

#include "sort/digits.cuh"
#include "tile/tiles.cuh"

TJ_DEVICE void count_digits(const SortParams& p) {
  __shared__ u32 counts[kDigits];
  wait_for_previous_kernel();
  let_next_kernel_start();
  // Tiles are taken in reverse, so that those which the next kernel reads first are still in L2.
  for (i64 tile = p.tiles - 1 - blockIdx.x; tile >= 0; tile -= gridDim.x) {
    const i64 first = tile * Items::columns;
    const int count = min(p.length - first, i64{Items::columns});
    Registers<Items, Key> keys;
    load(keys, Window<const Key>{static_cast<const Key*>(p.keys) + first, 0, 1, count});
    if (threadIdx.x < kDigits) counts[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int slot = 0; slot < Items::slots; ++slot) {
      if (keys.column(slot) < count) atomicAdd(counts + digit_of(p, keys[slot]), 1U);
    }
    __syncthreads();
    if (threadIdx.x < kDigits) p.counts[tile * kDigits + threadIdx.x] = counts[threadIdx.x];
  }
}
