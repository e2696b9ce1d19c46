#pragma once

// Steps that a whole warp takes together.

#include "ptx/base.cuh"

// The maximum over each group of `Lanes` neighbouring lanes.
template <int Lanes>
TJ_DEVICE f32 largest_among(f32 value) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2)
    value = fmaxf(value, __shfl_xor_sync(~0U, value, distance));
  return value;
}

// The sum over each group of `lanes` neighbouring lanes, a power of two. All get the same bits.
TJ_DEVICE f32 sum_among(int lanes, f32 value) {
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) {
    if (distance < lanes) value = __fadd_rn(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

// Combines each lane's value with those of all the lanes below it.
template <class T, class Combine>
TJ_DEVICE T scan_of_lanes(T value, Combine combine) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const T below = __shfl_up_sync(~0U, value, distance);
    if (lane_index() >= distance) value = combine(below, value);
  }
  return value;
}

template <class T>
TJ_DEVICE T sum_up_to_lane(T value) {
  return scan_of_lanes(value, [](T below, T own) -> T { return below + own; });
}

// Another lane's copy of a value that is made of 32-bit words.
template <class T>
TJ_DEVICE T from_lane(const T& value, int lane) {
  struct AsWords {
    u32 at[sizeof(T) / 4];
  };
  auto words = bit_cast<AsWords>(value);
#pragma unroll
  for (u32& word : words.at) word = __shfl_sync(~0U, word, lane);
  return bit_cast<T>(words);
}
