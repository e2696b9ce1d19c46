#pragma once

// For kernels with no scales, or with scales that the formula applies to the finished sums.

#include "gemm/hopper/stage_ring.cuh"
#include "gemm/output_tile.cuh"

constexpr int kScaleArrivals = 0;

TJ_DEVICE f32 partial_scale(const StageRing& /*stage*/, int /*block*/, int /*matrix*/,
                            int /*slot*/) {
  return 1;
}

TJ_DEVICE void copy_scales(const Params& /*p*/) {}
