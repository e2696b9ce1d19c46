#pragma once

// For each digit, replaces the tiles' counts, which are contiguous, with their exclusive prefix
// sum.

#include "sort/digits.cuh"

TJ_DEVICE void sum_counts(const SortParams& p) {
  constexpr int kEach = 4;
  __shared__ i64 carry;
  wait_for_previous_kernel();
  let_next_kernel_start();
  for (u32 digit = blockIdx.x; digit < kDigits; digit += gridDim.x) {
    i64* counts = p.counts + digit * p.digit_step;
    i64 total = 0;
    for (i64 group = 0; group < p.tiles; group += kEach * kDigits) {
      const i64 first = group + kEach * threadIdx.x;
      i64 own[kEach];
      i64 sum = 0;
#pragma unroll
      for (int i = 0; i < kEach; ++i) sum += own[i] = first + i < p.tiles ? counts[first + i] : 0;
      i64 running = total + sum_before(sum);
#pragma unroll
      for (int i = 0; i < kEach; running += own[i++]) {
        if (first + i < p.tiles) counts[first + i] = running;
      }
      if (threadIdx.x + 1 == kDigits) carry = running;
      __syncthreads();
      total = carry;
    }
    if (threadIdx.x == 0) p.totals[digit] = total;
  }
}
