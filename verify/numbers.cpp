#include "verify/numbers.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "codegen/base/dtype.hpp"

namespace tilejit::verify {
namespace {

__extension__ using Wide = unsigned __int128;
__extension__ using SignedWide = __int128;

struct Format {
  int exponent_bits;
  int mantissa_bits;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
};

Format format_of(DType dtype) {
  if (dtype == DType::e4m3) return {4, 3};
  if (dtype == DType::e5m2) return {5, 2};
  if (dtype == DType::f16) return {5, 10};
  return dtype == DType::f64 ? Format{11, 52} : Format{8, 8 * size_of(dtype) - 9};
}

/// Sign-extended if the dtype is a signed integer.
Wide bits_at(const std::byte* element, DType dtype) {
  Wide bits = 0;
  std::memcpy(&bits, element, size_of(dtype));
  const int spare = 128 - 8 * size_of(dtype);
  return kind_of(dtype) == NumberKind::signed_integer ? SignedWide(bits << spare) >> spare : bits;
}

long double real_value(const std::byte* element, DType dtype) {
  const Wide bits = bits_at(element, dtype);
  if (kind_of(dtype) == NumberKind::signed_integer)
    return static_cast<long double>(SignedWide(bits));
  if (is_integer(dtype)) return static_cast<long double>(bits);
  const Format format = format_of(dtype);
  const Wide one = Wide{1} << format.mantissa_bits;
  const int exponent = int(bits / one) % (1 << format.exponent_bits);
  const long double sign = bits / one >> format.exponent_bits != 0 ? -1 : 1;
  if (exponent + 1 == 1 << format.exponent_bits &&
      (dtype != DType::e4m3 || bits % one == one - 1)) {
    return bits % one == 0 ? sign * INFINITY : NAN;
  }
  return sign * std::ldexp(static_cast<long double>(bits % one + (exponent > 0 ? one : 0)),
                           std::max(exponent, 1) - format.bias() - format.mantissa_bits);
}

long double converted(long double value, DType to) {
  if (to == DType::boolean) return value != 0 ? 1 : 0;
  if (is_integer(to)) {
    const bool is_signed = kind_of(to) == NumberKind::signed_integer;
    const long double limit = std::ldexp(1.0L, 8 * size_of(to) - (is_signed ? 1 : 0));
    return std::isnan(value) ? 0 : std::clamp(std::trunc(value), is_signed ? -limit : 0, limit - 1);
  }
  if (std::isnan(value) || value == 0) return value;
  const Format format = format_of(to);
  const long double largest =
      to == DType::e4m3 ? 448
                        : std::ldexp(2 - std::ldexp(1.0L, -format.mantissa_bits), format.bias());
  if (std::isfinite(value)) {
    const int last_place = std::max(std::ilogb(value), 1 - format.bias()) - format.mantissa_bits;
    value = std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
  }
  return std::abs(value) <= largest ? value
                                    : std::copysign(size_of(to) == 1 ? largest : INFINITY, value);
}

}  // namespace

std::complex<long double> value_of(const std::byte* element, DType dtype) {
  if (float value = 0; dtype == DType::f32) {  // The commonest, of which there can be billions.
    std::memcpy(&value, element, sizeof(value));
    return value;
  }
  const DType part = part_of(dtype);
  return {real_value(element, part), part == dtype ? 0 : real_value(element + size_of(part), part)};
}

bool is_conversion(const std::byte* source, DType from, const std::byte* result, DType to) {
  if (from == to) return std::memcmp(source, result, size_of(to)) == 0;
  if (is_integer(from) && is_integer(to) && to != DType::boolean) {
    const Wide bits = bits_at(source, from);
    return std::memcmp(&bits, result, size_of(to)) == 0;
  }
  const auto matches = [&](long double given, long double got) {
    const long double right = converted(given, part_of(to));
    return std::isnan(right) ? std::isnan(got) : right == got;
  };
  const auto given = value_of(source, from);
  const auto got = value_of(result, to);
  return matches(given.real(), got.real()) && matches(given.imag(), got.imag());
}

}  // namespace tilejit::verify
