#pragma once

// Sums and maxima of register tiles. docs/kernels.md is the manual of this file.

#include "tile/tiles.cuh"

namespace tilejit_reduce {

enum class Per { tile, row, column };

// Generated below for each spec, from `Reduction` in codegen/ops/custom/reduction.hpp.
template <class Spec, Per>
struct Steps;

template <class Spec, Per Kept>
struct Steps<Transposed<Spec>, Kept> : Steps<Spec, Kept == Per::tile  ? Per::tile
                                                   : Kept == Per::row ? Per::column
                                                                      : Per::row> {};

template <class T>
struct Widened {
  static_assert(!is_complex<T>, "a tile of complex numbers cannot be reduced");
  using Type = decltype(+T{});
};

template <class T>
  requires is_narrow<T>
struct Widened<T> {
  using Type = f32;
};

// Both operators commute bit for bit, so the two lanes of a shuffle get the same result. A plain
// `+` would not, if the compiler fused it with the product that made one lane's term.
struct Sum {
  static TJ_DEVICE f32 of(f32 a, f32 b) { return __fadd_rn(a, b); }
  static TJ_DEVICE f64 of(f64 a, f64 b) { return __dadd_rn(a, b); }
  template <class Integer>
  static TJ_DEVICE Integer of(Integer a, Integer b) {
    return a + b;
  }
};

struct Max {
  template <class T>
  static TJ_DEVICE T of(T a, T b) {
    if constexpr (is_real<T>) {
      return isnan(a) || isnan(b) ? ::bit_cast<f32>(0x7fffffff) : fmax(a, b);
    } else {
      return a < b ? b : a;
    }
  }
};

template <class T>
TJ_DEVICE T from_other_lane(T value, int bit) {
  auto pieces = ::bit_cast<Words<sizeof(T)>>(value);
#pragma unroll
  for (u32& word : pieces.words) word = __shfl_xor_sync(~0U, word, bit);
  return ::bit_cast<T>(pieces);
}

template <class T, int Count>
TJ_DEVICE T* scratch() {
  __shared__ T values[Count];
  return values;
}

// One thread publishes each partial result, and every thread combines those of its group in the
// same order. Results take turns, so that at most 1,024 values are in shared memory at once.
template <class Operator, class Spec, class Plan, class T>
TJ_DEVICE void combine_parts(T (&results)[Plan::results]) {
  constexpr int kEach = Plan::groups * Plan::parts;
  constexpr int kTogether = 1024 / kEach < Plan::results ? 1024 / kEach : Plan::results;
  const u32 thread = ::thread_in<Spec>();
  T* const of_group = scratch<T, kTogether * kEach>() + Plan::group(thread);
#pragma unroll
  for (int first = 0; first < Plan::results; first += kTogether) {
    if (threadIdx.x < Spec::threads && Plan::copy(thread) == 0) {
#pragma unroll
      for (int i = 0; i < kTogether && first + i < Plan::results; ++i)
        of_group[i * kEach + Plan::part(thread) * Plan::groups] = results[first + i];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kTogether && first + i < Plan::results; ++i) {
      T total = of_group[i * kEach];
      for (int part = 1; part < Plan::parts; ++part)
        total = Operator::of(total, of_group[i * kEach + part * Plan::groups]);
      results[first + i] = total;
    }
    __syncthreads();  // The next turn, or the next reduction, writes the same memory.
  }
}

// Returns a tile in which each slot holds the result that its element went into.
template <class Operator, Per Kept, class Spec, class Element>
TJ_DEVICE auto reduce(const Registers<Spec, Element>& tile) {
  using Plan = Steps<Spec, Kept>;
  using T = Widened<Element>::Type;
  T results[Plan::results] = {};
#pragma unroll
  for (int slot = 0; slot < Spec::slots; ++slot) {
    T& result = results[Plan::result(slot)];
    const T value = ::convert<T>(tile[slot]);
    result = Plan::term(slot) == 0 ? value : Operator::of(result, value);
  }
#pragma unroll
  for (int bit = 1; bit < 32; bit *= 2) {
    if ((Plan::lanes & bit) == 0) continue;
#pragma unroll
    for (T& result : results) result = Operator::of(result, from_other_lane(result, bit));
  }
  if constexpr (!Plan::shuffles_suffice) combine_parts<Operator, Spec, Plan>(results);

  Registers<Spec, T> spread;
#pragma unroll
  for (int slot = 0; slot < Spec::slots; ++slot) spread[slot] = results[Plan::result(slot)];
  return spread;
}

// Has members only if the arguments are one register tile. A `requires` clause in its place would
// make NVRTC 12.4 prefer the functions below to a user's own.
template <class... Arguments>
struct ResultOf {};

template <class Spec, class T>
struct ResultOf<Registers<Spec, T>> {
  using Number = Widened<T>::Type;
  using Tile = Registers<Spec, Number>;
};

}  // namespace tilejit_reduce

// Only argument-dependent lookup finds these functions, so their names stay free for whatever a
// user declares. Each takes its tile by value, as any type, and ends in an empty pack. That makes
// it a worse match than a user's own function or template of the same name, which is then called
// instead.
namespace tilejit_reductions {

// The base of each register tile's spec, which leads the lookup here.
struct Reducible {};

template <class Tile, class... None>
TJ_DEVICE auto block_sum(Tile tile, None... /*none*/)
    -> tilejit_reduce::ResultOf<Tile, None...>::Number {
  return tilejit_reduce::reduce<tilejit_reduce::Sum, tilejit_reduce::Per::tile>(tile)[0];
}

template <class Tile, class... None>
TJ_DEVICE auto block_max(Tile tile, None... /*none*/)
    -> tilejit_reduce::ResultOf<Tile, None...>::Number {
  return tilejit_reduce::reduce<tilejit_reduce::Max, tilejit_reduce::Per::tile>(tile)[0];
}

template <class Tile, class... None>
TJ_DEVICE auto row_sum(Tile tile, None... /*none*/)
    -> tilejit_reduce::ResultOf<Tile, None...>::Tile {
  return tilejit_reduce::reduce<tilejit_reduce::Sum, tilejit_reduce::Per::row>(tile);
}

template <class Tile, class... None>
TJ_DEVICE auto row_max(Tile tile, None... /*none*/)
    -> tilejit_reduce::ResultOf<Tile, None...>::Tile {
  return tilejit_reduce::reduce<tilejit_reduce::Max, tilejit_reduce::Per::row>(tile);
}

}  // namespace tilejit_reductions
