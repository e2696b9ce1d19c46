#pragma once

// Conversions between every two dtypes. Reals round to the nearest, and FP8 stops at its largest
// number. A real becomes an integer toward zero and within the integer's range, with NaN as 0.

#include "number/narrow_float.cuh"
#include "ptx/base.cuh"

template <class T>
constexpr bool is_fp8 = is_same<T, e4m3> || is_same<T, e5m2>;
template <class T>
constexpr bool is_narrow = is_fp8<T> || is_same<T, bf16> || is_same<T, f16>;
template <class T>
constexpr bool is_real = is_narrow<T> || is_same<T, f32> || is_same<T, f64>;
template <class T>
constexpr bool is_complex = false;
template <class T>
constexpr bool is_complex<Complex<T>> = true;

template <class T>
constexpr bool is_signed_integer = T(-1) < T(0);
template <class T>
constexpr T largest_integer = T(~u128{0} >> (128 - 8 * sizeof(T) + (is_signed_integer<T> ? 1 : 0)));
template <class T>
constexpr T smallest_integer = T(~largest_integer<T>);

template <class T>
TJ_DEVICE u32 encode_narrow(f64 value) {
  const auto bits = bit_cast<u64>(value);
  if constexpr (is_same<T, bf16>) return Bf16Format::encode(bits);
  if constexpr (is_same<T, f16>) return F16Format::encode(bits);
  return is_same<T, e4m3> ? E4m3Format::encode(bits) : E5m2Format::encode(bits);
}

// Two floats, each rounded to a narrow T, with `low` in the lower bits.
template <class T>
TJ_DEVICE u32 pack(f32 low, f32 high) {
  if constexpr (is_fp8<T>) {
#if __CUDA_ARCH__ >= 890
    u16 pair;
    if constexpr (is_same<T, e4m3>) {
      asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    } else {
      asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    }
    return pair;
#else
    return encode_narrow<T>(low) | encode_narrow<T>(high) << 8;
#endif
  } else {
    u32 pair;
    if constexpr (is_same<T, bf16>) {
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    } else {
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    }
    return pair;
  }
}

TJ_DEVICE f32 widen(bf16 value) { return bit_cast<f32>(u32{value.bits} << 16); }

TJ_DEVICE f32 widen(f16 value) {
  f32 wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

TJ_DEVICE f32 widen(e5m2 value) { return widen(f16{static_cast<u16>(value.bits << 8)}); }

TJ_DEVICE f32 widen(e4m3 value) {
  const u32 magnitude = value.bits & E4m3Format::kNan;
  const f32 scaled = bit_cast<f32>(u32{value.bits} >> 7 << 31 | magnitude << 20) * 0x1p120F;
  return magnitude == E4m3Format::kNan ? bit_cast<f32>(0x7fffffff) : scaled;
}

template <class To, class From>
TJ_DEVICE To convert(From value) {
  if constexpr (is_same<To, From>) {
    return value;
  } else if constexpr (is_complex<From>) {
    using Part = decltype(To::real);
    return {convert<Part>(value.real), convert<Part>(value.imaginary)};
  } else if constexpr (is_complex<To>) {
    return {convert<decltype(To::real)>(value), {}};
  } else if constexpr (is_narrow<From>) {
    return convert<To>(widen(value));
  } else if constexpr (is_narrow<To>) {
    // Going through f32 would round twice, unless it holds the value exactly.
    if constexpr (is_same<From, f32> || sizeof(From) <= 2) {
      return {static_cast<decltype(To::bits)>(pack<To>(static_cast<f32>(value), 0))};
    } else {
      return {static_cast<decltype(To::bits)>(encode_narrow<To>(static_cast<f64>(value)))};
    }
  } else if constexpr (is_real<From> && !is_real<To> && !is_same<To, bool>) {
    if (value >= 2 * static_cast<From>(largest_integer<To> / 2 + 1)) return largest_integer<To>;
    if (value > static_cast<From>(smallest_integer<To>)) return static_cast<To>(value);
    return value < 0 ? smallest_integer<To> : 0;
  } else {
    return static_cast<To>(value);
  }
}
