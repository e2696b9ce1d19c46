#pragma once

// Included above: pack.cuh or unpack.cuh.

#include "ptx/overlap.cuh"

// It never lets the next kernel start early, since that may take what this one writes for constant
// weights.
template <class Params>
TJ_DEVICE void do_items(const Params& p) {
  wait_for_previous_kernel();
  for (i64 item = i64{blockIdx.x} * blockDim.x + threadIdx.x; item < items_of(p);
       item += i64{gridDim.x} * blockDim.x) {
    do_item(p, item);
  }
}
