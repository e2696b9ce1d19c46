#pragma once

// The operations that an epilogue can use. Every rounding is explicit, so that the compiler cannot
// fuse multiplies and adds differently in different kernels.

#include "number/approximate.cuh"

namespace fn {

TJ_DEVICE f32 add(f32 x, f32 y) { return __fadd_rn(x, y); }
TJ_DEVICE f32 subtract(f32 x, f32 y) { return __fsub_rn(x, y); }
TJ_DEVICE f32 multiply(f32 x, f32 y) { return __fmul_rn(x, y); }
TJ_DEVICE f32 negate(f32 x) { return -x; }

TJ_DEVICE f32 divide(f32 x, f32 y) {
  asm("div.full.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
  return x;
}

TJ_DEVICE f32 min(f32 x, f32 y) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
  return x;
}

TJ_DEVICE f32 max(f32 x, f32 y) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
  return x;
}

TJ_DEVICE f32 clamp(f32 x, f32 low, f32 high) { return min(max(x, low), high); }
TJ_DEVICE f32 relu(f32 x) { return max(x, 0); }

TJ_DEVICE f32 sigmoid(f32 x) {
  f32 y = multiply(x, -kLog2OfE);
  asm("ex2.approx.ftz.f32 %0, %0; add.rn.f32 %0, %0, 1.0; rcp.approx.ftz.f32 %0, %0;" : "+f"(y));
  return y;
}

TJ_DEVICE f32 silu(f32 x) { return multiply(x, sigmoid(x)); }
TJ_DEVICE f32 tanh(f32 x) { return tanhf(x); }

TJ_DEVICE f32 gelu(f32 x) {
  constexpr f32 kRootOfHalf = 0.707106781F;
  return multiply(x, fmaf(erff(multiply(x, kRootOfHalf)), 0.5F, 0.5F));
}

// (1 + tanh(y)) / 2 is sigmoid(2y).
TJ_DEVICE f32 gelu_tanh(f32 x) {
  constexpr f32 kLinear = 1.59576912F;  // 2·√(2/π)
  constexpr f32 kCubic = 0.044715F * kLinear;
  return multiply(x, sigmoid(multiply(x, fmaf(multiply(x, x), kCubic, kLinear))));
}

}  // namespace fn
