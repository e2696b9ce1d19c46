#pragma once

#include "ptx/base.cuh"

// Two floats, each rounded to the nearest 16-bit T, with `low` at the lower address.
template <class T>
TJ_DEVICE u32 pack(f32 low, f32 high) {
  u32 pair;
  if constexpr (is_same<T, bf16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

template <class T>
TJ_DEVICE T from_f32(f32 value) {
  if constexpr (is_same<T, f32>) {
    return value;
  } else {
    return T{static_cast<u16>(pack<T>(value, 0))};
  }
}
