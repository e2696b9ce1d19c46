#pragma once

#include "ptx/base.cuh"

TJ_DEVICE void store_shared(u32 to, const u32 (&words)[4]) {
  asm volatile("st.shared.v4.u32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(words[0]), "r"(words[1]),
               "r"(words[2]), "r"(words[3])
               : "memory");
}

// Stores four 8×8 matrices of 16-bit elements. Each lane gives the address of one line.
template <bool RowMajor>
TJ_DEVICE void stmatrix(u32 line, const u32 (&words)[4]) {
  if constexpr (RowMajor) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(line),
                 "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
  } else {
    asm volatile(
        "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(line),
        "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
        : "memory");
  }
}

// Starts to copy 16 bytes from global memory.
TJ_DEVICE void copy_async(u32 to, const void* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
}

// Starts to copy `bytes` from global memory, and pads them with zeros to 16.
TJ_DEVICE void copy_async(u32 to, const void* from, u32 bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes)
               : "memory");
}

// Starts to copy 16 bytes, or else to write zeros.
TJ_DEVICE void copy_or_clear_async(u32 to, const void* from, bool is_there, u64 policy) {
  asm volatile(
      "{\n"
      "  .reg .pred is_absent;\n"
      "  setp.eq.b32 is_absent, %2, 0;\n"
      "  cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, is_absent, %3;\n"
      "}" ::"r"(to),
      "l"(from), "r"(is_there ? 1 : 0), "l"(policy)
      : "memory");
}

// Starts to copy 4 bytes through L1, or else to write a zero.
TJ_DEVICE void copy_word_async(u32 to, const void* from, bool is_there) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to), "l"(from),
               "r"(is_there ? 4 : 0)
               : "memory");
}

TJ_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int Pending>
TJ_DEVICE void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}
