#pragma once

// Block scales travel with the stages. A warp of their own copies them, word by word, which serves
// any layout and any first row.
//
// Generated above: TileWalk; kScalesOffset; and kScaleRun, a number of columns that divides both
// 128 and where each tile starts, so that each run of them has one scale.

#include "gemm/output_tile.cuh"
#include "gemm/stage_ring.cuh"
#include "ptx/overlap.cuh"
#include "ptx/shared.cuh"

constexpr int kScaleArrivals = 32;

struct StageScales {
  static constexpr int kBlocks = kTileK / kScaleBlock;
  static constexpr int kRuns = kTileN / kScaleRun;

  static TJ_DEVICE StageScales& of(const StageRing& stage) {
    return shared_pointer<StageScales>(kScalesOffset)[stage.index()];
  }

  f32 a[kBlocks][kTileM];
  f32 b[kBlocks][kMatrices][kRuns];
};

TJ_DEVICE f32 piece_scale(const StageRing& stage, int block, int matrix, int slot) {
  const StageScales& scales = StageScales::of(stage);
  const u32 row = Accumulator::row(threadIdx.x, 0) + Accumulator::row(0, slot);
  // Unless operands are swapped, the lanes of a slot are all within one run.
  const u32 column = Accumulator::column(kSwapped ? threadIdx.x : 0, slot);
  const u32 run = min(column / kScaleRun, u32{StageScales::kRuns - 1});
  return __fmul_rn(scales.a[block][row], scales.b[block][matrix][run]);
}

TJ_DEVICE const f32* b_scale_of(const GemmParams& p, OutputTile tile, int matrix, int run,
                                int block) {
  return entry_of<f32>(p.b_scales[matrix], tile.group,
                       u32(min(tile.n + run * kScaleRun, p.n - 1)) / kScaleBlock, block);
}

TJ_DEVICE void copy_stage_scales(const GemmParams& p, OutputTile tile, int step, int blocks,
                                 StageScales& to) {
  constexpr u32 kRuns = StageScales::kRuns;
  // Past the end of K the scales are zero, like the products.
  const auto copy = [&](f32& word, const f32* from, int block) {
    copy_word_async(shared_address(&word), from, StageScales::kBlocks == 1 || block < blocks);
  };
#pragma unroll 4
  for (u32 i = lane_index(); i < StageScales::kBlocks * kTileM; i += 32) {
    const int block = step * StageScales::kBlocks + i / kTileM;
    const int row = min(tile.m + int(i % kTileM), p.m - 1);
    copy(to.a[i / kTileM][i % kTileM],
         entry_of<f32>(p.a_scales, tile.batch, row, min(block, blocks - 1)), block);
  }
#pragma unroll 1
  for (u32 i = lane_index(); i < StageScales::kBlocks * kMatrices * kRuns; i += 32) {
    const int in_stage = i / kRuns / kMatrices;
    const int matrix = i / kRuns % kMatrices;
    const int block = step * StageScales::kBlocks + in_stage;
    copy(to.b[in_stage][matrix][i % kRuns],
         b_scale_of(p, tile, matrix, i % kRuns, min(block, blocks - 1)), block);
  }
}

TJ_DEVICE void copy_scales(const GemmParams& p) {
  const int blocks = (p.k + kScaleBlock - 1) / kScaleBlock;
  TileWalk walk(p);
  if (p.prefetch_steps > 0 && blocks > 0) {
    // Like the weights, their scales come from memory, and the first stage waits for them.
    const int block = min(int(lane_index() / 4 * 8), blocks - 1);
    prefetch_into_l2(b_scale_of(p, walk.tile(), lane_index() % kMatrices,
                                lane_index() / 2 % 2 * (StageScales::kRuns - 1), block));
  }
  wait_for_previous_kernel();
  for (StageRing ring(p.stages); !walk.done(); walk.next()) {
    const OutputTile tile = walk.tile();
#pragma unroll 1
    for (int step = 0; step < step_count(p); ++step, ring.advance()) {
      ring.wait_until_empty();
      copy_stage_scales(p, tile, step, blocks, StageScales::of(ring));
      ring.full().arrive_after_copies();
    }
  }
  commit_copies();
  wait_for_copies<0>();
}
