#pragma once

#include "ptx/base.cuh"

// Combines one value from each thread of the block, given a function that does so for a warp. Zeros
// must make no difference to that function.
template <class OverWarp>
TJ_DEVICE f32 over_block(f32 value, OverWarp over_warp) {
  __shared__ f32 of_warp[32];
  value = over_warp(value);
  if (lane_index() == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  value = lane_index() < blockDim.x / 32 ? of_warp[lane_index()] : 0;
  __syncthreads();
  return over_warp(value);
}
