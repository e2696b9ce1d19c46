#pragma once

// A stage holds kDepth blocks of K for each of the kWays parts that are being summed at once. Its
// tile of `a` has the ways side by side, and a matrix's weights lie as [panels][ways][depth]
// blocks.
//
// Generated above: kPacking, kParts, kWays, kDepth, the shared tile TileA, Warps and TileWalk.

#include "gemm/hopper/stage_ring.cuh"
#include "gemm/output_tile.cuh"
#include "gemm/packed/params.cuh"
#include "ptx/tma.cuh"

constexpr int kRounds = kParts / kWays;

struct PackedMaps {
  const TensorMap& a;
  const TensorMap* b[kMatrices];
  const TensorMap& out;
};

// Keeps the compiler from putting off the divisions that find a tile until they delay something.
TJ_DEVICE OutputTile settled(OutputTile tile) {
  asm volatile("" : "+r"(tile.batch), "+r"(tile.group), "+r"(tile.m), "+r"(tile.n));
  return tile;
}
