#pragma once

// Finds by binary search where each key value starts in the sorted keys. It is used when the sort
// took several passes.

#include "sort/digits.cuh"

TJ_DEVICE void find_starts(const SortParams& p) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  for (u64 rank = blockIdx.x * blockDim.x + threadIdx.x; rank <= p.largest + 1;
       rank += gridDim.x * blockDim.x) {
    i64 low = 0;
    for (i64 high = p.length; low < high;) {
      const i64 middle = (low + high) / 2;
      if (rank_of(p, static_cast<const Key*>(p.keys)[middle]) < rank) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    set_start(p, rank, low);
  }
}
