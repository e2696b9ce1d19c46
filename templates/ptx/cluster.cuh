#pragma once

#include "ptx/barrier.cuh"

// Writes a word at this address in another block of the cluster, and counts its bytes at the
// barrier there, which must be initialised.
TJ_DEVICE void send_to_block(u32 block, u32 address, u32 word, Barrier barrier) {
  asm volatile(
      "{\n"
      "  .reg .b32 to, counter;\n"
      "  mapa.shared::cluster.u32 to, %1, %0;\n"
      "  mapa.shared::cluster.u32 counter, %3, %0;\n"
      "  st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [to], %2, [counter];\n"
      "}" ::"r"(block),
      "r"(address), "r"(word), "r"(barrier.address)
      : "memory");
}
