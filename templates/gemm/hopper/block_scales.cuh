#pragma once

// Block scales are loaded into shared memory along with each stage. A separate producer warp copies
// them one word at a time, which works for any strides and for a tile that starts at any row.
//
// Generated above: TileWalk, SharedLayout and StagedScales. StagedScales keeps one scale of b for
// each `b_run` columns of the tile. That number divides both the height of a scale block and the
// column at which any tile starts, so those columns always share a scale.

#include "gemm/hopper/stage_ring.cuh"
#include "gemm/output_tile.cuh"
#include "ptx/overlap.cuh"
#include "ptx/shared.cuh"

constexpr int kScaleArrivals = 32;

TJ_DEVICE StagedScales& scales_of(const StageRing& stage) {
  return shared_pointer<StagedScales>(SharedLayout::scales)[stage.index()];
}

TJ_DEVICE f32 partial_scale(const StageRing& stage, int block, int matrix, int slot) {
  const StagedScales& scales = scales_of(stage);
  const u32 row = Accumulator::row(threadIdx.x, 0) + Accumulator::row(0, slot);
  // Unless the operands are swapped, all lanes' columns for one slot share a scale of b.
  const u32 column = Accumulator::column(kSwapped ? threadIdx.x : 0, slot);
  const u32 run = min(column / StagedScales::b_run, u32{StagedScales::b_runs - 1});
  return __fmul_rn(scales.a[block][0][row], scales.b[block][matrix][run]);
}

TJ_DEVICE int block_count(const Params& p) { return (p.k + kScaleBlock - 1) / kScaleBlock; }

TJ_DEVICE const f32* b_scale_of(const Params& p, OutputTile tile, int matrix, int run, int block) {
  return entry_of<f32>(p.b_scales[matrix], tile.group,
                       u32(min(tile.n + run * StagedScales::b_run, p.n - 1)) / kScaleBlock, block);
}

// Copies one lane's share of a tile's scales, stage after stage: every 32nd scale of `a`, and one
// scale of `b`. Scales past the end of M or K are written as zero, as the products there are.
class ScaleCopies {
 public:
  TJ_DEVICE ScaleCopies(const Params& p, OutputTile tile)
      : p_(p),
        rows_left_(p.m - tile.m - int(lane_index() % kTileM)),
        blocks_left_(block_count(p)),
        a_(entry_of<f32>(p.a_scales, tile.batch, p.m - rows_left_, lane_index() / kTileM)),
        b_(b_scale_of(p, tile, b_matrix(), lane_index() % kRuns, b_block())),
        b_step_(kBlocks * p.b_scales[b_matrix()].strides[2]) {}

  TJ_DEVICE void copy_next(StagedScales& to) {
    const long long* strides = p_.a_scales.strides;
#pragma unroll
    for (int first = 0; first < kBlocks * kTileM; first += 32) {
      const int row = first % kTileM;
      const int block = first / kTileM;
      if (first + 32 > kBlocks * kTileM && lane_index() >= kBlocks * kTileM) break;
      copy_word_async(shared_address(to.a) + 4 * (first + lane_index()),
                      a_ + row * strides[1] + block * strides[2],
                      row < rows_left_ && block + int(lane_index() / kTileM) < blocks_left_);
    }
    if (b_block() < kBlocks)
      copy_word_async(shared_address(to.b) + 4 * lane_index(), b_, b_block() < blocks_left_);
    a_ += kBlocks * strides[2];
    b_ += b_step_;
    blocks_left_ -= kBlocks;
  }

 private:
  static constexpr int kBlocks = StagedScales::b_blocks;
  static constexpr u32 kRuns = StagedScales::b_runs;
  static_assert(kBlocks * kMatrices * kRuns <= 32);

  static TJ_DEVICE int b_matrix() { return int(lane_index() / kRuns % kMatrices); }
  static TJ_DEVICE int b_block() { return int(lane_index() / kRuns / kMatrices); }

  const Params& p_;
  int rows_left_;
  int blocks_left_;
  const f32* a_;
  const f32* b_;
  i64 b_step_;
};

TJ_DEVICE void copy_scales(const Params& p) {
  const int blocks = block_count(p);
  TileWalk walk(p);
  if (p.prefetch_steps > 0 && blocks > 0 && !walk.done()) {
    // The weights' scales are unlikely to be in L2, and the first stage cannot be used without
    // them, so they are prefetched while the previous kernel is still running.
    const int block = min(int(lane_index() / 4 * 8), blocks - 1);
    prefetch_into_l2(b_scale_of(p, walk.tile(), lane_index() % kMatrices,
                                lane_index() / 2 % 2 * (StagedScales::b_runs - 1), block));
  }
  wait_for_previous_kernel();
  for (StageRing ring(p.stages); !walk.done(); walk.next()) {
    ScaleCopies copies(p, walk.tile());
#pragma unroll 1
    for (int step = 0; step < step_count(p); ++step, ring.advance()) {
      ring.wait_until_empty();
      copies.copy_next(scales_of(ring));
      ring.full().arrive_after_copies();
    }
  }
  commit_copies();
  wait_for_copies<0>();
}
