#pragma once

// TMA loads through a map that sees each matrix as slices of its columns, so that one box can cover
// several slices.

#include "ptx/tma.cuh"

struct SliceOrigin {
  int column;
  int row;
  int slice;
  int batch;
};

// If it is shared, the load goes to the same address and barrier in both blocks of a pair.
TJ_DEVICE void tma_load_slices(u32 to, const TensorMap& map, SliceOrigin at, Barrier barrier,
                               bool is_shared) {
  constexpr u16 kBothBlocks = 0b11;
  if (is_shared) {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(to),
        "l"(&map), "r"(at.column), "r"(at.row), "r"(at.slice), "r"(at.batch), "r"(barrier.address),
        "h"(kBothBlocks)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(to),
        "l"(&map), "r"(at.column), "r"(at.row), "r"(at.slice), "r"(at.batch), "r"(barrier.address)
        : "memory");
  }
}
