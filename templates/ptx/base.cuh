#pragma once

#define TJ_DEVICE __device__ __forceinline__

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using u128 = unsigned __int128;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using i128 = __int128;
using f32 = float;
using f64 = double;

struct bf16 {
  u16 bits;
};

struct f16 {
  u16 bits;
};

struct e4m3 {
  u8 bits;
};

struct e5m2 {
  u8 bits;
};

template <class T>
struct alignas(2 * sizeof(T)) Complex {
  T real;
  T imaginary;
};

using complex_bf16 = Complex<bf16>;
using complex_f16 = Complex<f16>;
using complex_f32 = Complex<f32>;
using complex_f64 = Complex<f64>;

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

template <class To, class From>
TJ_DEVICE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

TJ_DEVICE u32 lane_index() { return threadIdx.x % 32; }

// The shuffle tells the compiler that the value is the same across the warp.
TJ_DEVICE u32 warp_index() { return __shfl_sync(~0U, threadIdx.x / 32, 0); }

template <class T>
TJ_DEVICE T* shared_pointer(u32 offset) {
  extern __shared__ __align__(1024) char tilejit_shared[];
  return reinterpret_cast<T*>(tilejit_shared + offset);
}

// The 32-bit address that PTX instructions want.
TJ_DEVICE u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}

TJ_DEVICE u32 dynamic_shared_memory() { return shared_address(shared_pointer<char>(0)); }
