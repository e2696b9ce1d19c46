#pragma once

// The one formula by which a group of values becomes e4m3, wherever that is done.

#include "ptx/warp.cuh"

class GroupScale {
 public:
  // From the group's largest magnitude, as `fmaxf` finds it. A group of zeros gets a tiny scale.
  TJ_DEVICE GroupScale(f32 largest, bool is_power_of_two)
      : value_(rounded_up(fmaxf(__fdiv_rn(largest, 448.0F), 0x1p-126F), is_power_of_two)),
        inverse_(__frcp_rn(value_)) {}

  TJ_DEVICE f32 value() const { return value_; }

  // What to round to e4m3.
  TJ_DEVICE f32 applied_to(f32 element) const { return __fmul_rn(element, inverse_); }

 private:
  // Any bit of the mantissa carries into the exponent. Infinity has none, and so stays as it is.
  static TJ_DEVICE f32 rounded_up(f32 scale, bool to_power_of_two) {
    const u32 dropped = to_power_of_two ? 0x7fffff : 0;
    return bit_cast<f32>((bit_cast<u32>(scale) + dropped) & ~dropped);
  }

  f32 value_;
  f32 inverse_;
};
