#pragma once

// For a few rows of `a`, mma.sync is faster than wgmma, since each warp goes at its own pace.

#include "gemm/packed/consumer.cuh"
#include "ptx/mma.cuh"

// One ldmatrix reads two steps of 8 rows of `a`. A warp with several slabs has few registers to
// spare, and reads one step of 16 rows instead.
constexpr int kStepsAtOnce = kSlabs > 1 ? 1 : 2;
constexpr int kRowsAtOnce = 16 / kStepsAtOnce;

TJ_DEVICE void add_block(Sums& sums, const Consumer& me, const StageRing& stage, int depth) {
  const WarpWeights weights(me, stage, depth);
  const u32 row = lane_index() % 8 + lane_index() / (16 * kStepsAtOnce) * 8;
  const u32 column = lane_index() % (16 * kStepsAtOnce) / 8 * 8;
#pragma unroll
  for (int step = 0; step < kBlockSteps; step += kStepsAtOnce) {
    u32 rows[kTileM / 4 * kStepsAtOnce];
#pragma unroll
    for (int i = 0; i < kTileM / kRowsAtOnce; ++i) {
      ldmatrix<true>(rows + 4 * i,
                     me.a(stage, depth) + TileA::offset(kRowsAtOnce * i + row, 16 * step + column));
    }
#pragma unroll
    for (int j = 0; j < kStepsAtOnce * WarpWeights::kCount; ++j) {
      const int which = j % WarpWeights::kCount;
      const int later = j / WarpWeights::kCount;
      u32 fragment[4];
      weights.decode(fragment, which, step + later);
#pragma unroll
      for (int i = 0; i < kTileM / 8; ++i) {
        mma<In>(WarpWeights::sums_for(sums, which) + 4 * i, fragment,
                rows + 2 * (kStepsAtOnce * i + later));
      }
    }
  }
}

TJ_DEVICE void sum_part(const Params& p, int blocks, const Consumer& me, Sums& sums,
                        StageRing& ring) {
#pragma unroll 1
  for (int block = 0; block < blocks; block += kDepth, ring.advance()) {
    ring.wait_until_full();
    if (block + kDepth <= blocks) {
#pragma unroll
      for (int depth = 0; depth < kDepth; ++depth) add_block(sums, me, ring, depth);
    } else if constexpr (kDepth > 1) {
#pragma unroll 1
      for (int depth = 0; depth < blocks - block; ++depth) add_block(sums, me, ring, depth);
    }
    __syncwarp();
    release_stage(p, ring.empty());
  }
}
