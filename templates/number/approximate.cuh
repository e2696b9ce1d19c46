#pragma once

// Functions that the special function unit computes in one instruction.

#include "ptx/base.cuh"

constexpr f32 kLog2OfE = 1.44269504F;

TJ_DEVICE f32 two_to_the(f32 x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Its relative error is at most 2^-11.
TJ_DEVICE f32 rough_tanh(f32 x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}
