#pragma once

// The value of element `index` under each pattern.
//
// Generated above: the element type To; Part, which is To unless that is complex; Real, f32 or f64;
// and Bits, the unsigned integer that a part is drawn from.

#include "fill/params.cuh"
#include "fill/random.cuh"
#include "number/convert.cuh"

template <class T>
TJ_DEVICE T argument(const u64 (&words)[2]) {
  T value;
  memcpy(&value, words, sizeof(value));
  return value;
}

// The parts of complex numbers are consecutive draws.
template <class T, class Make>
TJ_DEVICE auto by_parts(u64 index, Make make) {
  if constexpr (is_complex<T>) {
    return T{convert<Part>(make(2 * index)), convert<Part>(make(2 * index + 1))};
  } else {
    return make(index);
  }
}

template <class T>
TJ_DEVICE auto uniform(const FillParams& p, u64 index) {
  if constexpr (is_real<Part>) {
    return by_parts<T>(index, [&](u64 i) {
      return random_numbers::uniform_real<Real, Bits>(p.seed, i, argument<Real>(p.first),
                                                      argument<Real>(p.second));
    });
  } else {
    return static_cast<T>(
        static_cast<Bits>(argument<Bits>(p.first) + random_numbers::uniform_integer(
                                                        p.seed, index, argument<Bits>(p.second))));
  }
}

// The Box-Muller transform. Each pair of neighbouring elements shares a radius and an angle.
template <class T>
TJ_DEVICE auto normal(const FillParams& p, u64 index) {
  return by_parts<T>(index, [&](u64 i) {
    constexpr Real kStep = Real{1} / (u64{1} << (8 * sizeof(Bits) - 1));
    const Real share =
        (Real(random_numbers::draw<Bits>(p.seed, i & ~u64{1})) + Real{0.5}) * (kStep / 2);
    const Real turn = Real(random_numbers::draw<Bits>(p.seed, i | 1)) * kStep;
    const Real standard = sqrt(-2 * log(share)) * (i % 2 == 0 ? cospi(turn) : sinpi(turn));
    return fma(standard, argument<Real>(p.second), argument<Real>(p.first));
  });
}

template <class T>
TJ_DEVICE u64 cyclic(const FillParams& p, u64 index) {
  return index % p.first[0];
}

template <class T>
TJ_DEVICE T constant(const FillParams& p, u64 /*index*/) {
  return argument<T>(p.first);
}
