#pragma once

// TMA through maps of five dimensions.

#include "ptx/tma.cuh"

// Innermost first.
using Origin5d = int[5];

TJ_DEVICE void tma_prefetch_5d(const TensorMap& map, const Origin5d& at) {
  asm volatile("cp.async.bulk.prefetch.tensor.5d.L2.global [%0, {%1, %2, %3, %4, %5}];" ::"l"(&map),
               "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4])
               : "memory");
}

TJ_DEVICE void tma_load_5d(u32 to, const TensorMap& map, const Origin5d& at, Barrier barrier,
                           u64 policy) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3, %4, %5, %6}], [%7], %8;" ::"r"(to),
      "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]), "r"(barrier.address),
      "l"(policy)
      : "memory");
}

// Loads into the same address, and signals the same barrier, in both blocks of a pair.
TJ_DEVICE void tma_load_5d_for_pair(u32 to, const TensorMap& map, const Origin5d& at,
                                    Barrier barrier) {
  constexpr u16 kBothBlocks = 0b11;
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3, %4, %5, %6}], [%7], %8;" ::"r"(to),
      "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]), "r"(barrier.address),
      "h"(kBothBlocks)
      : "memory");
}
