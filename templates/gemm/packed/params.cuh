#pragma once

// What a kernel for packed weights takes besides a GEMM's usual arguments. The host includes this
// file too.

#include "packed/layout.cuh"

// A stage holds `a` in strips of this many columns.
[[maybe_unused]] constexpr int kStripColumns = 64;

// How the map of `a` cuts up K. Each TMA instruction takes as long to issue as a kilobyte or two
// takes to arrive, so a box should cover as much of a stage as it can.
enum class MapOfA {
  columns,  // [batch][1][1][M][K], for any K.
  strips,   // [batch][1][strips][M][64], if K is whole strips.
  parts,    // [batch][parts][strips][M][64], if K fills every part.
};

// A box is at most 2,048 bytes wide, so the map of the weights may see each block as two pieces:
// [matrices][panels][parts][pieces][bytes].
TJ_BOTH constexpr int pieces_in_block(Packing packing) { return packing.code_bits() / 4; }

struct PackedParams {
  PackedShape shape;
  int part_blocks;  // The blocks of K in each part.
  MapOfA map_of_a;
  int strips_in_box;
};
