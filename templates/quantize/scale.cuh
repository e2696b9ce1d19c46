#pragma once

// The one formula by which a group of values becomes e4m3, wherever that is done.

#include "ptx/base.cuh"

// The maximum over each group of `Lanes` neighbouring lanes. The whole warp calls it.
template <int Lanes>
TJ_DEVICE f32 largest_among(f32 value) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2)
    value = fmaxf(value, __shfl_xor_sync(~0U, value, distance));
  return value;
}

class GroupScale {
 public:
  // From the group's largest magnitude, as `fmaxf` finds it. A group of zeros gets a tiny scale.
  TJ_DEVICE explicit GroupScale(f32 largest)
      : value_(fmaxf(__fdiv_rn(largest, 448.0F), 0x1p-126F)), inverse_(__frcp_rn(value_)) {}

  TJ_DEVICE f32 value() const { return value_; }

  // What to round to e4m3.
  TJ_DEVICE f32 applied_to(f32 element) const { return __fmul_rn(element, inverse_); }

 private:
  f32 value_;
  f32 inverse_;
};
