#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <variant>

#include "tilejit/export.h"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// A number that a call passes by value. The op converts it to the dtype that it needs, and refuses
/// one that does not fit.
class Scalar {
 public:
  /// The integer ±(high × 2^64 + low).
  struct Integer {
    bool is_negative = false;
    uint64_t high = 0;
    uint64_t low = 0;
  };

  struct Complex {
    double real = 0;
    double imaginary = 0;
  };

  // NOLINTBEGIN(google-explicit-constructor)
  template <std::integral T>
    requires(sizeof(T) <= sizeof(uint64_t))
  Scalar(T value) : value_(Integer{.low = static_cast<uint64_t>(+value)}) {
    if (value < T{}) value_ = Integer{true, 0, -static_cast<uint64_t>(+value)};
  }
  Scalar(double value) : value_(Complex{value}) {}
  Scalar(Integer value) : value_(value) {}
  Scalar(Complex value) : value_(value) {}
  // NOLINTEND(google-explicit-constructor)

  /// One of the two is null. A real number is a complex one with no imaginary part.
  const Integer* integer() const { return std::get_if<Integer>(&value_); }
  const Complex* complex() const { return std::get_if<Complex>(&value_); }

 private:
  std::variant<Integer, Complex> value_;
};

/// One argument of a call, under the name that its op gives it.
struct Operand {
  std::string_view name;
  std::variant<Tensor, Scalar> value;
};

/// A view of a call's arguments, in any order: `{{"a", x}, {"b", w}, {"out", y}}`.
class TILEJIT_API Operands : public std::span<const Operand> {
 public:
  using span::span;
  Operands(std::initializer_list<Operand> operands) : span(operands.begin(), operands.size()) {}
};

}  // namespace tilejit
