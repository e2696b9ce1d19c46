#pragma once

// Arithmetic on two 16-bit floats in a word, with the first in the low half. The host's forms give
// the same bits as the GPU's instructions, so decoders can be tested with no GPU.

#include "number/narrow_float.cuh"

TJ_BOTH float float_of_bits(unsigned bits) {
#ifdef __CUDACC__
  return __uint_as_float(bits);
#else
  return __builtin_bit_cast(float, bits);
#endif
}

TJ_BOTH unsigned bits_of_float(float value) {
#ifdef __CUDACC__
  return __float_as_uint(value);
#else
  return __builtin_bit_cast(unsigned, value);
#endif
}

// One half of a pair, in both halves.
TJ_BOTH unsigned both_of(unsigned pair, int half) {
#ifdef __CUDACC__
  return __byte_perm(pair, 0, half == 0 ? 0x1010 : 0x3232);
#else
  return (pair >> 16 * half & 0xffff) * 0x10001;
#endif
}

// The two bytes of one half of a word, each in a half of its own.
TJ_BOTH unsigned spread_bytes(unsigned word, int half) {
#ifdef __CUDACC__
  return __byte_perm(word, 0, half == 0 ? 0x4140 : 0x4342);
#else
  return (word >> 16 * half & 0xff) | (word >> 16 * half & 0xff00) << 8;
#endif
}

// The compiler would spend two instructions on this if both of the other words were constants.
TJ_BOTH unsigned masked_or(unsigned word, unsigned mask, unsigned more) {
#ifdef __CUDACC__
  asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(word) : "r"(mask), "r"(more));
  return word;
#else
  return (word & mask) | more;
#endif
}

// Pairs of f16, or else of bf16. In a GEMM the choice is a constant, and costs nothing.
struct Pairs {
  bool are_f16;

  // 2 to this power, in both halves.
  TJ_BOTH unsigned power_of_two(int power) const {
    return (are_f16 ? (15 + power) << 10 : (127 + power) << 7) * 0x10001U;
  }

  TJ_BOTH float value_of(unsigned pair, int half) const {
    const unsigned bits = pair >> 16 * half & 0xffff;
    if (!are_f16) return float_of_bits(bits << 16);
#ifdef __CUDACC__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<unsigned short>(bits)));
    return value;
#else
    const unsigned moved = (bits & 0x8000) << 16 | (bits & 0x7fff) << 13;
    if ((bits & 0x7c00) == 0x7c00) return float_of_bits(moved | 0x7f800000);
    return float_of_bits(moved) * 0x1p112F;
#endif
  }

#ifdef __CUDACC__
  TJ_BOTH unsigned rounded(float first, float second) const {
    unsigned pair;
    if (are_f16) {
      asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
    } else {
      asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
    }
    return pair;
  }

  TJ_BOTH unsigned multiply_add(unsigned a, unsigned b, unsigned c) const {
    if (are_f16) {
      asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    } else {
      asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    }
    return a;
  }
#else
  unsigned rounded(double first, double second) const {
    const auto encode = [&](double value) {
      const auto bits = __builtin_bit_cast(unsigned long long, value);
      return are_f16 ? F16Format::encode(bits) : Bf16Format::encode(bits);
    };
    return encode(first) | encode(second) << 16;
  }

  unsigned multiply_add(unsigned a, unsigned b, unsigned c) const {
    const auto in = [&](int half) {
      return double{value_of(a, half)} * value_of(b, half) + value_of(c, half);
    };
    return rounded(in(0), in(1));
  }
#endif

  // Before sm_90, a multiply-add is the only arithmetic that pairs of bf16 have.
  TJ_BOTH unsigned multiply(unsigned a, unsigned b) const { return multiply_add(a, b, 0x80008000); }

  TJ_BOTH unsigned subtract(unsigned a, unsigned b) const {
    return multiply_add(b, power_of_two(0) | 0x80008000, a);
  }
};

// The two e4m3 numbers in one half of a word, as a pair of f16.
TJ_BOTH unsigned f16_pair_of_e4m3(unsigned word, int half) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 890
  unsigned pair;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;"
      : "=r"(pair)
      : "h"(static_cast<unsigned short>(word >> 16 * half)));
  return pair;
#else
  const unsigned bytes = spread_bytes(word, half);
  const unsigned magnitudes = bytes & 0x007f007f;
  const unsigned nans = (magnitudes + 0x00010001) & 0x00800080;
  const Pairs f16{true};
  return f16.multiply((magnitudes | nans) << 7 | (bytes & 0x00800080) << 8, f16.power_of_two(8));
#endif
}
