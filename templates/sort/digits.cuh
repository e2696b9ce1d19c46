#pragma once

// What a sort's kernels share.
//
// Generated above: Key, an unsigned integer; kFlip and kFlipIfNegative, the bits to flip so that
// keys compare as such integers; kClamps and kDescends.

#include "ptx/overlap.cuh"
#include "ptx/warp.cuh"
#include "sort/params.cuh"

TJ_DEVICE Key rank_of(const SortParams& p, Key key) {
  const Key flipped = key ^ (key >> (8 * sizeof(Key) - 1) != 0 ? kFlipIfNegative : kFlip);
  const Key rank = kClamps && flipped > Key(p.largest) ? Key(p.largest) : flipped;
  return kDescends ? Key(p.largest) - rank : rank;
}

TJ_DEVICE u32 digit_of(const SortParams& p, Key key) {
  return (rank_of(p, key) >> p.shift) % kDigits;
}

TJ_DEVICE void set_start(const SortParams& p, u64 rank, i64 start) {
  if (p.has_wide_starts) {
    static_cast<i64*>(p.starts)[rank] = start;
  } else {
    static_cast<i32*>(p.starts)[rank] = static_cast<i32>(start);
  }
}

// An exclusive prefix sum of `value` over the first kDigits threads, all of which must call it.
template <class Count>
TJ_DEVICE Count sum_before(Count value) {
  __shared__ Count of_warp[kDigits / 32];
  Count inclusive = sum_up_to_lane(value);
  if (lane_index() == 31) of_warp[threadIdx.x / 32] = inclusive;
  asm volatile("bar.sync 1, %0;" ::"n"(kDigits) : "memory");
#pragma unroll
  for (u32 warp = 0; warp + 1 < kDigits / 32; ++warp)
    inclusive += warp < threadIdx.x / 32 ? of_warp[warp] : 0;
  return inclusive - value;
}
