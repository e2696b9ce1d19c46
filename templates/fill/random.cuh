#pragma once

// Uniform numbers that depend only on a seed and an index. The host includes this file too.

#include "number/both.cuh"

namespace random_numbers {

using U32 = unsigned;
using U64 = unsigned long long;
using U128 = __uint128_t;

#ifndef __CUDACC__
using std::fma;
using std::memcpy;

// A minimum and a maximum that order -0 below +0, as the GPU's do. The C++ standard leaves that
// unspecified.
template <class Real>
Real fmin(Real a, Real b) {
  return std::strong_order(a, b) < 0 ? a : b;
}

template <class Real>
Real fmax(Real a, Real b) {
  return std::strong_order(a, b) < 0 ? b : a;
}
#endif

struct Block {
  U64 low;
  U64 high;
};

struct Product {
  U32 low;
  U32 high;
};

TJ_BOTH Product multiply(U32 a, U32 b) {
#ifdef __CUDACC__
  return {a * b, __umulhi(a, b)};  // One instruction, where a 64-bit product takes two.
#else
  return {a * b, U32(U64{a} * b >> 32)};
#endif
}

// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), with the first word of each in the low bits.
TJ_BOTH Block philox(Block counter, U64 key) {
  U32 words[4] = {U32(counter.low), U32(counter.low >> 32), U32(counter.high),
                  U32(counter.high >> 32)};
  for (U32 round = 0; round < 10; ++round) {
    const Product first = multiply(0xd2511f53, words[0]);
    const Product second = multiply(0xcd9e8d57, words[2]);
    words[0] = second.high ^ words[1] ^ (U32(key) + round * 0x9e3779b9);
    words[1] = second.low;
    words[2] = first.high ^ words[3] ^ (U32(key >> 32) + round * 0xbb67ae85);
    words[3] = first.low;
  }
  return {U64{words[1]} << 32 | words[0], U64{words[3]} << 32 | words[2]};
}

// Treats the seed's stream of random bits as an array of `Bits`, and returns entry `index`.
template <class Bits>
TJ_BOTH Bits draw(U64 seed, U64 index) {
  constexpr U64 kInBlock = 16 / sizeof(Bits);
  const Block block = philox({index / kInBlock, 0}, seed);
  if constexpr (kInBlock == 1) {
    return U128{block.high} << 64 | block.low;
  } else {
    const U32 bit = index % kInBlock * 8 * sizeof(Bits);
    const U64 half = bit < 64 ? block.low : block.high;
    if constexpr (sizeof(Bits) == 8) return half;
    return static_cast<Bits>(U32(half >> (bit & 32)) >> bit % 32);
  }
}

// The upper half of a product.
template <class Bits>
TJ_BOTH Bits multiply_high(Bits a, Bits b) {
  if constexpr (sizeof(Bits) < 16) {
    return static_cast<Bits>(U128{a} * b >> 8 * sizeof(Bits));
  } else {
    const U128 middle = (a >> 64) * U64(b) + (U128{U64(a)} * U64(b) >> 64);
    const U128 other = (b >> 64) * U64(a) + U64(middle);
    return (a >> 64) * (b >> 64) + (middle >> 64) + (other >> 64);
  }
}

// A uniform integer from 0 to `span`, both included. It is scaled down from a random number with
// twice as many bits, and at least 64, so the probabilities of two values differ by at most 2^-32.
template <class Bits>
TJ_BOTH Bits uniform_integer(U64 seed, U64 index, Bits span) {
  if constexpr (sizeof(Bits) < 4) {
    return static_cast<Bits>(uniform_integer<U32>(seed, index, span));
  } else {
    const Bits high = draw<Bits>(seed, 2 * index);
    const Bits count = span + 1;
    if (count == 0) return high;
    const Bits carried = multiply_high(draw<Bits>(seed, 2 * index + 1), count);
    return multiply_high(high, count) + (high * count + carried < carried ? 1 : 0);
  }
}

// A uniform real on an even grid over (-1, 1). It uses as many of the random bits as a Real can
// hold exactly.
template <class Real, class Bits>
TJ_BOTH Real signed_fraction(U64 seed, U64 index) {
  constexpr int kUsed = sizeof(Bits) == 2 ? 16 : sizeof(Bits) == 4 ? 24 : 53;
  const Bits bits = draw<Bits>(seed, index) >> (8 * sizeof(Bits) - kUsed);
  if constexpr (sizeof(Bits) == 8) {
    return static_cast<Real>(static_cast<long long>(2 * bits + 1) - (1LL << kUsed)) /
           (1LL << kUsed);
  } else if constexpr (sizeof(Bits) == 2) {
    // These are the bits of the float 128 + bits / 2^16. Building it this way avoids a conversion
    // on the integer ALUs, which Philox already keeps busy.
    const U32 word = 0x43000000 | bits;
    float shifted;
    memcpy(&shifted, &word, sizeof(word));
    return fma(shifted - 128.5F, 2.0F, 0x1p-16F);
  } else {
    return static_cast<Real>(static_cast<int>(2 * bits + 1) - (1 << kUsed)) / (1 << kUsed);
  }
}

// From `low` to `high`. Halving first keeps the widest range from overflowing.
template <class Real, class Bits>
TJ_BOTH Real uniform_real(U64 seed, U64 index, Real low, Real high) {
  const Real half = fma(high, Real{0.5}, low * Real{-0.5});
  const Real value =
      fma(signed_fraction<Real, Bits>(seed, index), half, fma(high, Real{0.5}, low * Real{0.5}));
  return fmin(fmax(value, low), high);
}

}  // namespace random_numbers
