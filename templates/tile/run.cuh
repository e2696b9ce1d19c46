#pragma once

// A run is a few elements that lie side by side in memory and in a thread's slots, so that one
// instruction moves them.

#include "number/convert.cuh"

template <int Bytes>
struct alignas(Bytes) Words {
  u32 words[Bytes / 4];
};

template <>
struct Words<2> {
  u16 half;
};

template <>
struct Words<1> {
  u8 byte;
};

// A run's bytes, as memory holds them.
template <class T, int Length>
using Run = Words<Length * sizeof(T)>;

template <int Bits>
constexpr int lowest_bit_of = Bits & -Bits;

// The longest run of T that is within both limits and 16 bytes. All are powers of two.
template <class T, int Limit, int OtherLimit = 16>
constexpr int run_length = lowest_bit_of<Limit | OtherLimit | 16 / sizeof(T)>;

template <class T, int Length>
struct Elements {
  T at[Length];
};

template <class T, int Length, class Value>
TJ_DEVICE void unpack_run(Value* values, Run<T, Length> run) {
  const auto elements = bit_cast<Elements<T, Length>>(run);
#pragma unroll
  for (int i = 0; i < Length; ++i) values[i] = convert<Value>(elements.at[i]);
}

template <class T, int Length, class Value>
TJ_DEVICE Run<T, Length> pack_run(const Value* values) {
  if constexpr (is_narrow<T> && is_same<Value, f32> && Length > 1) {
    // One instruction rounds two.
    Elements<Run<T, 2>, Length / 2> pairs;
#pragma unroll
    for (int i = 0; i < Length; i += 2) {
      const u32 pair = pack<T>(values[i], values[i + 1]);
      memcpy(&pairs.at[i / 2], &pair, 2 * sizeof(T));
    }
    return bit_cast<Run<T, Length>>(pairs);
  } else {
    Elements<T, Length> elements;
#pragma unroll
    for (int i = 0; i < Length; ++i) elements.at[i] = convert<T>(values[i]);
    return bit_cast<Run<T, Length>>(elements);
  }
}
