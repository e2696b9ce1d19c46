#pragma once

#include "ptx/base.cuh"

#define TJ_MMA(kind)                                                         \
  asm("mma.sync.aligned." kind                                               \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                       \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// d += a · bᵀ for 16 rows of a, 8 of b and 32 bytes of K: 4 registers of a, 2 of b and 4 of d.
template <class A, class B = A>
TJ_DEVICE void mma(f32* d, const u32* a, const u32* b) {
  if constexpr (is_same<A, bf16>) TJ_MMA("m16n8k16.row.col.f32.bf16.bf16");
  if constexpr (is_same<A, f16>) TJ_MMA("m16n8k16.row.col.f32.f16.f16");
  if constexpr (is_same<A, e4m3> && is_same<B, e4m3>) TJ_MMA("m16n8k32.row.col.f32.e4m3.e4m3");
  if constexpr (is_same<A, e4m3> && is_same<B, e5m2>) TJ_MMA("m16n8k32.row.col.f32.e4m3.e5m2");
  if constexpr (is_same<A, e5m2> && is_same<B, e4m3>) TJ_MMA("m16n8k32.row.col.f32.e5m2.e4m3");
  if constexpr (is_same<A, e5m2> && is_same<B, e5m2>) TJ_MMA("m16n8k32.row.col.f32.e5m2.e5m2");
}

#undef TJ_MMA

// Loads four 8×8 matrices of 16-bit elements. Each lane gives the address of one line.
template <bool RowMajor>
TJ_DEVICE void ldmatrix(u32* to, u32 line) {
  if constexpr (RowMajor) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(line)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(line)
                 : "memory");
  }
}

// Loads two, whose lines the first 16 lanes give.
TJ_DEVICE void ldmatrix_pair(u32* to, u32 line) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(to[0]), "=r"(to[1])
               : "r"(line)
               : "memory");
}
