#pragma once

#include "number/both.cuh"

// A floating-point format of 8 or 16 bits.
template <int ExponentBits, int MantissaBits>
struct NarrowFloat {
  static constexpr int kSignShift = ExponentBits + MantissaBits;
  static constexpr int kBias = (1 << (ExponentBits - 1)) - 1;
  static constexpr unsigned kNan = (1U << kSignShift) - 1;
  static constexpr unsigned kInfinity = kNan >> MantissaBits << MantissaBits;

  // e4m3 has no infinity. With the largest exponent, every mantissa but NaN's is an ordinary
  // number.
  static constexpr unsigned kLargest = ExponentBits == 4 ? kNan - 1 : kInfinity - 1;

  // Rounds a double, given as its bits, to the nearest. As in the hardware's conversions, the 8-bit
  // formats stop at their largest number, and the 16-bit ones go on to infinity.
  static TJ_BOTH unsigned encode(unsigned long long bits) {
    const unsigned sign = static_cast<unsigned>(bits >> 63) << kSignShift;
    if (bits << 1 > 0x7ffULL << 53) return kNan;
    const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + kBias;
    const int dropped = 52 - MantissaBits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53) return sign;
    const unsigned long long significand = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
    const unsigned long long half = (1ULL << (dropped - 1)) - 1 + (significand >> dropped & 1);
    // The leading 1 adds one to the exponent, and so does a mantissa that rounds up to the next.
    const unsigned magnitude = static_cast<unsigned>((significand + half) >> dropped) +
                               (exponent < 1 ? 0 : (exponent - 1) << MantissaBits);
    const unsigned limit = kSignShift == 7 ? kLargest : kInfinity;
    return sign | (magnitude < limit ? magnitude : limit);
  }
};

using Bf16Format = NarrowFloat<8, 7>;
using F16Format = NarrowFloat<5, 10>;
using E4m3Format = NarrowFloat<4, 3>;
using E5m2Format = NarrowFloat<5, 2>;
