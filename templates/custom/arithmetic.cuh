#pragma once

// Operators for bf16 and f16. docs/kernels.md is the manual of this file.
//
// Each is a template that takes its operands through a conversion. That makes it a worse match
// than any operator that a user defines for the same operands, which is then called instead.

#include "number/convert.cuh"

namespace tilejit_arithmetic {

template <class T>
concept Half = is_same<T, bf16> || is_same<T, f16>;
template <class T>
concept Integer = !__is_class(T) && !__is_union(T) && requires(T value) { value % 2; };
template <class T>
concept BuiltIn = Integer<T> || is_same<T, f32> || is_same<T, f64>;

// An operand of one of these types, where `int` stands for every integer, as a `Value`.
template <class Value, class... Types>
struct Operand {
  template <class T>
    requires((is_same<T, Types> || (is_same<Types, int> && Integer<T>)) || ...)
  TJ_DEVICE Operand(T given) : value(::convert<Value>(given)) {}

  Value value;
};

template <class... Types>
using Single = Operand<f32, Types...>;
template <class... Types>
using Double = Operand<f64, Types...>;

using HalfAsSingle = Single<bf16, f16>;
using HalfAsDouble = Double<bf16, f16>;
using OtherAsSingle = Single<f32, int>;

}  // namespace tilejit_arithmetic

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and operators.
#define TILEJIT_BINARY(op, Result, Left, Right)                                           \
  template <class = void>                                                                 \
  TJ_DEVICE Result operator op(tilejit_arithmetic::Left a, tilejit_arithmetic::Right b) { \
    return ::convert<Result>(a.value op b.value);                                         \
  }

#define TILEJIT_EITHER_WAY(op, Result, One, Other) \
  TILEJIT_BINARY(op, Result, One, Other)           \
  TILEJIT_BINARY(op, Result, Other, One)

#define TILEJIT_ARITHMETIC(op, assignment)                                                     \
  TILEJIT_BINARY(op, bf16, Single<bf16>, Single<bf16>)                                         \
  TILEJIT_BINARY(op, f16, Single<f16>, Single<f16>)                                            \
  TILEJIT_EITHER_WAY(op, bf16, Single<bf16>, Single<int>)                                      \
  TILEJIT_EITHER_WAY(op, f16, Single<f16>, Single<int>)                                        \
  TILEJIT_EITHER_WAY(op, f32, Single<bf16>, Single<f16>)                                       \
  TILEJIT_EITHER_WAY(op, f32, HalfAsSingle, Single<f32>)                                       \
  TILEJIT_EITHER_WAY(op, f64, HalfAsDouble, Double<f64>)                                       \
  template <tilejit_arithmetic::Half T>                                                        \
  TJ_DEVICE T& operator assignment(T & a, tilejit_arithmetic::Single<bf16, f16, f32, int> b) { \
    return a = ::convert<T>(::convert<f32>(a) op b.value);                                     \
  }                                                                                            \
  template <tilejit_arithmetic::Half T>                                                        \
  TJ_DEVICE T& operator assignment(T & a, tilejit_arithmetic::Double<f64> b) {                 \
    return a = ::convert<T>(::convert<f64>(a) op b.value);                                     \
  }                                                                                            \
  template <tilejit_arithmetic::BuiltIn T>                                                     \
  TJ_DEVICE T& operator assignment(T & a, tilejit_arithmetic::HalfAsSingle b) {                \
    return a assignment b.value;                                                               \
  }

#define TILEJIT_COMPARISON(op)                              \
  TILEJIT_BINARY(op, bool, HalfAsSingle, HalfAsSingle)      \
  TILEJIT_EITHER_WAY(op, bool, HalfAsSingle, OtherAsSingle) \
  TILEJIT_EITHER_WAY(op, bool, HalfAsDouble, Double<f64>)

#define TILEJIT_SIGN(op, T)                                  \
  template <class = void>                                    \
  TJ_DEVICE T operator op(tilejit_arithmetic::Single<T> a) { \
    return ::convert<T>(op a.value);                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

TILEJIT_ARITHMETIC(+, +=)
TILEJIT_ARITHMETIC(-, -=)
TILEJIT_ARITHMETIC(*, *=)
TILEJIT_ARITHMETIC(/, /=)
TILEJIT_COMPARISON(==)
TILEJIT_COMPARISON(!=)
TILEJIT_COMPARISON(<)
TILEJIT_COMPARISON(<=)
TILEJIT_COMPARISON(>)
TILEJIT_COMPARISON(>=)
TILEJIT_SIGN(+, bf16)
TILEJIT_SIGN(+, f16)
TILEJIT_SIGN(-, bf16)
TILEJIT_SIGN(-, f16)

#undef TILEJIT_BINARY
#undef TILEJIT_EITHER_WAY
#undef TILEJIT_ARITHMETIC
#undef TILEJIT_COMPARISON
#undef TILEJIT_SIGN
