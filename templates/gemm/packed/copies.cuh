#pragma once

// The producer warp on other GPUs, where it fills the stages with cp.async. The maps are not used.

#include "gemm/packed/stage.cuh"
#include "ptx/overlap.cuh"
#include "ptx/shared.cuh"

// Rows past the end of `a` keep stale values, but their results are never stored.
TJ_DEVICE void copy_a(const Params& p, OutputTile tile, u32 to, int first_block, int part_blocks) {
  constexpr u32 kRuns = kTileK / 8;
  constexpr u32 kWayColumns = kTileK / kWays;
  const In* rows =
      static_cast<const In*>(p.a.data) + tile.batch * p.a.batch_stride + tile.m * p.a.pitch;
  // A lane keeps to its columns, so that a copy takes few instructions.
  constexpr u32 kRowsAtOnce = kRuns < 32 ? 32 / kRuns : 1;
#pragma unroll 1
  for (u32 column = lane_index() % kRuns * 8; column < kTileK; column += 32 * 8) {
    const int k =
        (first_block + column / kWayColumns * part_blocks) * kBlockColumns + column % kWayColumns;
    const u32 bytes = 2 * min(max(p.k - k, 0), 8);
    const In* from = rows + lane_index() / kRuns * p.a.pitch + (k < p.k ? k : 0);
#pragma unroll 4
    for (int row = lane_index() / kRuns; row < min(p.m - tile.m, kTileM); row += kRowsAtOnce) {
      copy_async(to + TileA::offset(row, column), from, bytes);
      from += kRowsAtOnce * p.a.pitch;
    }
  }
}

TJ_DEVICE void copy_b(const PackedParams& q, const GemmOperand& b, OutputTile tile, u32 to,
                      int first_block, int blocks) {
  constexpr int kBytes = kPacking.block_bytes();
  const int first_panel = tile.n / kPanelRows;
  const char* matrix = static_cast<const char*>(b.data) + tile.group * b.batch_stride;
#pragma unroll 1
  for (int i = 0; i < min(q.shape.panels - first_panel, kTileN / kPanelRows) * kWays; ++i) {
    const i64 block =
        i64{first_panel + i / kWays} * q.shape.blocks + first_block + i % kWays * q.part_blocks;
    for (u32 offset = 16 * lane_index(); offset < blocks * kBytes; offset += 16 * 32) {
      copy_async(to + i * kDepth * kBytes + offset, matrix + block * kBytes + offset);
    }
  }
}

TJ_DEVICE void set_up_stages(const Params& p, const PackedMaps& /*maps*/) {
  if (lane_index() >= p.stages) return;
  const StageRing stage(p.stages, lane_index());
  stage.full().init(32);
  stage.empty().init(Warps::consumers);
}

TJ_DEVICE void wait_for_set_up(const Params& /*p*/) { __syncthreads(); }

TJ_DEVICE void release_stage(const Params& /*p*/, Barrier empty) {
  if (lane_index() == 0) empty.arrive();
}

TJ_DEVICE void produce(const Params& p, const PackedParams& q, const PackedMaps& /*maps*/) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  StageRing ring(p.stages);
  for (TileWalk walk(p); !walk.done(); walk.next()) {
    const OutputTile tile = walk.tile();
#pragma unroll 1
    for (int part = 0; part < kParts; part += kWays) {
#pragma unroll 1
      for (int block = 0; block < q.part_blocks; block += kDepth, ring.advance()) {
        const int first = part * q.part_blocks + block;
        ring.wait_until_empty();
#pragma unroll
        for (int i = 0; i < kMatrices; ++i)
          copy_b(q, p.b[i], tile, ring.b(i), first, min(q.part_blocks - block, kDepth));
        copy_a(p, tile, ring.a(), first, q.part_blocks);
        ring.full().arrive_after_copies();
      }
    }
  }
  commit_copies();
  wait_for_copies<0>();
}
