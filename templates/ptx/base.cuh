#pragma once

#define TJ_DEVICE __device__ __forceinline__

using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;
using f32 = float;

struct bf16 {
  u16 bits;
};

struct f16 {
  u16 bits;
};

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

TJ_DEVICE u32 lane_index() { return threadIdx.x % 32; }

// The shuffle tells the compiler that the value is the same across the warp.
TJ_DEVICE u32 warp_index() { return __shfl_sync(~0U, threadIdx.x / 32, 0); }

// Shared memory is addressed by 32-bit offsets throughout, as its instructions want.
TJ_DEVICE u32 dynamic_shared_memory() {
  extern __shared__ __align__(1024) char memory[];
  return static_cast<u32>(__cvta_generic_to_shared(memory));
}
