#pragma once

// For each digit, replaces the tiles' counts with their exclusive prefix sum. Four neighbouring
// lanes take four digits, whose counts fill a sector, through a stretch of the tiles.

#include "sort/digits.cuh"

constexpr int kStretches = kOffsetThreads / kDigitsInSector;

// The sum of the values of this thread's digit in all the earlier stretches.
TJ_DEVICE i64 sum_of_earlier_stretches(i64 value) {
  __shared__ i64 of_warp[kOffsetThreads / 32][kDigitsInSector];
  i64 inclusive = value;
#pragma unroll
  for (int distance = kDigitsInSector; distance < 32; distance *= 2) {
    const i64 below = __shfl_up_sync(~0U, inclusive, distance);
    if (lane_index() >= distance) inclusive += below;
  }
  const u32 digit = threadIdx.x % kDigitsInSector;
  if (lane_index() >= 32 - kDigitsInSector) of_warp[threadIdx.x / 32][digit] = inclusive;
  __syncthreads();
  for (u32 warp = 0; warp < threadIdx.x / 32; ++warp) inclusive += of_warp[warp][digit];
  __syncthreads();
  return inclusive - value;
}

TJ_DEVICE void sum_counts(const SortParams& p) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  const i64 each = (p.tiles + kStretches - 1) / kStretches;
  const i64 first = threadIdx.x / kDigitsInSector * each;
  const i64 end = min(first + each, p.tiles);
  for (u32 four = blockIdx.x; four < kDigits / kDigitsInSector; four += gridDim.x) {
    const u32 digit = four * kDigitsInSector + threadIdx.x % kDigitsInSector;
    i64* counts = p.counts + digit;
    i64 sum = 0;
#pragma unroll 8
    for (i64 tile = first; tile < end; ++tile) sum += counts[tile * kDigits];
    i64 running = sum_of_earlier_stretches(sum);
    if (threadIdx.x >= kOffsetThreads - kDigitsInSector) p.totals[digit] = running + sum;
    for (i64 tile = first; tile < end; tile += 8) {
      i64 own[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) own[i] = tile + i < end ? counts[(tile + i) * kDigits] : 0;
#pragma unroll
      for (int i = 0; i < 8; running += own[i++]) {
        if (tile + i < end) counts[(tile + i) * kDigits] = running;
      }
    }
  }
}
