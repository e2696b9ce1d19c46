#pragma once

#include "ptx/overlap.cuh"
#include "scan/params.cuh"

// Zeroes the ticket counter and the trees, since the workspace may hold anything.
TJ_DEVICE void clear_state(const ScanParams& p) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  for (i64 i = blockIdx.x * i64{blockDim.x} + threadIdx.x; i < p.state_words;
       i += gridDim.x * i64{blockDim.x})
    p.state[i] = 0;
}
