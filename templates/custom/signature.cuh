#pragma once

// Compares a user's own kernel with the parameters declared for it. It needs nothing else of
// tilejit's, whose names could clash with the user's.

namespace tilejit_signature {

// A type's size, plus 1000 for a pointer, 2000 for a floating-point number and 3000 for an integer.
template <class T>
constexpr int code = sizeof(T) + (requires(T value) { T{} % 2; } ? 3000 : 0);
template <class T>
constexpr int code<T*> = 1008;
template <>
constexpr int code<float> = 2004;
template <>
constexpr int code<double> = 2008;

template <class Function>
struct Of;

template <class... Parameters>
struct Of<void(Parameters...)> {
  static constexpr int count = sizeof...(Parameters);
  static constexpr int codes[count + 1] = {code<Parameters>...};
};

template <class Function, int Index, int Code>
constexpr bool has = Index >= Of<Function>::count || Of<Function>::codes[Index] == Code;

}  // namespace tilejit_signature
