#pragma once

#include <concepts>
#include <cstdint>

#include "codegen/base/refuse.hpp"

namespace tilejit {

/// For `a >= 0` and `b > 0` whose sum fits.
template <std::integral T>
constexpr T ceil_div(T a, std::type_identity_t<T> b) {
  return (a + b - 1) / b;
}

template <std::integral T>
constexpr T round_up(T a, std::type_identity_t<T> multiple) {
  return ceil_div(a, multiple) * multiple;
}

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) refuse("{} + {} overflows 64 bits", a, b);
  return sum;
}

inline int64_t checked_subtract(int64_t a, int64_t b) {
  int64_t difference = 0;
  if (__builtin_sub_overflow(a, b, &difference)) refuse("{} - {} overflows 64 bits", a, b);
  return difference;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) refuse("{} * {} overflows 64 bits", a, b);
  return product;
}

template <class Values>
int64_t checked_product(const Values& values) {
  int64_t product = 1;
  for (const int64_t value : values) product = checked_multiply(product, value);
  return product;
}

}  // namespace tilejit
