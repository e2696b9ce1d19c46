#pragma once

// What a kernel for packed weights takes besides a GEMM's usual arguments. The host includes this
// file too.

#include "packed/layout.cuh"

struct PackedParams {
  PackedShape shape;
  int part_blocks;  // The blocks of K in each part.

  // A stage holds `a` in slices of 64 columns. One TMA box covers this many of them.
  int slices_in_box;
  bool map_has_slices;  // Whether the tensor map counts slices, which needs K to be whole ones.
};
