#pragma once

// Which weights a consumer warp takes. The warps of the first way come first, and own the tile's
// sums. Each other way has as many warps, which take the same panels in another part of K.
//
// Generated above: kSlabs, the panels that a warp takes from each matrix.

#include "gemm/packed/stage.cuh"
#include "packed/decode.cuh"

constexpr int kWayWarps = Accumulator::threads / 32;
constexpr int kSlabSlots = Accumulator::slots / kSlabs;

struct Consumer {
  TJ_DEVICE Consumer() : way(warp_index() / kWayWarps), warp(warp_index() % kWayWarps) {}

  TJ_DEVICE u32 panel(int slab) const {
    return Accumulator::column(32 * warp, slab * kSlabSlots) / kPanelRows;
  }

  // Where a block of this way's columns of `a` starts in a stage.
  TJ_DEVICE u32 a(const StageRing& stage, int depth) const {
    return stage.a() + (way * kDepth + depth) * TileA::offset(0, kBlockColumns);
  }

  u32 way;
  u32 warp;
};

// A warp's weights for one block of K.
class WarpWeights {
 public:
  TJ_DEVICE WarpWeights(const Consumer& me, const StageRing& stage, int depth) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const u32 block = (me.panel(i % kSlabs) * kWays + me.way) * kDepth + depth;
      const u32 offset =
          stage.b(i / kSlabs) - dynamic_shared_memory() + block * packing().block_bytes();
      blocks_[i].load(packing(), shared_pointer<char>(offset), lane_index());
    }
  }

  // There is one fragment for each slab of each matrix.
  static constexpr int kCount = kMatrices * kSlabs;

  TJ_DEVICE void decode(u32 (&fragment)[4], int which, int step) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) fragment[i] = blocks_[which].weights(packing(), 4 * step + i);
  }

  static TJ_DEVICE f32* sums_for(Sums& sums, int which) {
    return sums[which / kSlabs] + which % kSlabs * kSlabSlots;
  }

 private:
  static TJ_DEVICE Packing packing() {
    constexpr Packing kCopy = kPacking;
    return kCopy;
  }

  LaneBlock blocks_[kCount];
};
