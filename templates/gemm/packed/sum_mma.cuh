#pragma once

// For a few rows of `a`, mma.sync is faster than wgmma, since each warp goes at its own pace.

#include "gemm/packed/consumer.cuh"
#include "ptx/mma.cuh"

TJ_DEVICE void add_block(Sums& sums, const Consumer& me, const StageRing& stage, int depth) {
  const WarpWeights weights(me, stage, depth);
#pragma unroll
  for (int step = 0; step < kBlockSteps; step += 2) {
    u32 rows[kTileM / 8][4];
#pragma unroll
    for (int i = 0; i < kTileM / 8; ++i) {
      ldmatrix<true>(rows[i], me.a(stage, depth) + TileA::offset(8 * i + lane_index() % 8,
                                                                 16 * step + lane_index() / 8 * 8));
    }
#pragma unroll
    for (int j = 0; j < 2 * WarpWeights::kCount; ++j) {
      const int which = j % WarpWeights::kCount;
      const int half = j / WarpWeights::kCount;
      u32 fragment[4];
      weights.decode(fragment, which, step + half);
#pragma unroll
      for (int i = 0; i < kTileM / 8; ++i) {
        mma<In>(WarpWeights::sums_for(sums, which) + 4 * i, fragment, rows[i] + 2 * half);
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
