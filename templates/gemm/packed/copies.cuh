#pragma once

// The producer warpgroup on other GPUs, where it fills the stages with cp.async. The maps are not
// used.

#include "gemm/packed/stage.cuh"
#include "ptx/overlap.cuh"
#include "ptx/shared.cuh"
#include "tile/swizzle.cuh"

constexpr u32 kCopiers = 32 * Warps::producers;

TJ_DEVICE u32 copier_index() { return threadIdx.x - 32 * Warps::consumers; }

// Rows past the end of `a` keep stale values, but their results are never stored.
TJ_DEVICE void copy_a(const Params& p, OutputTile tile, u32 to, int first_block, int part_blocks) {
  // A thread keeps to its columns, so that a copy takes few instructions.
  constexpr u32 kAcross = kTileK / 8 < kCopiers ? kTileK / 8 : kCopiers;
  constexpr u32 kWayColumns = kTileK / kWays;
  const int first_row = copier_index() / kAcross;
  const int rows_left = p.m - tile.m - first_row;
  const In* rows = static_cast<const In*>(p.a.data) + tile.batch * p.a.batch_stride +
                   (tile.m + first_row) * p.a.pitch;
#pragma unroll
  for (u32 across = 0; across < kTileK; across += 8 * kAcross) {
    const u32 column = across + copier_index() % kAcross * 8;
    const int k =
        (first_block + column / kWayColumns * part_blocks) * kBlockColumns + column % kWayColumns;
    const u32 bytes = 2 * min(max(p.k - k, 0), 8);
    const In* from = rows + (k < p.k ? k : 0);
#pragma unroll
    for (int down = 0; down < kTileM; down += kCopiers / kAcross) {
      if (down < rows_left)
        copy_async(to + moved_by<TileA>(TileA::offset(first_row, column), down, 0), from, bytes);
      from += kCopiers / kAcross * p.a.pitch;
    }
  }
}

// A piece is the blocks that one way takes of one panel. They are contiguous, and a warp copies
// them.
TJ_DEVICE void copy_b(const PackedParams& q, const GemmOperand& b, OutputTile tile, u32 to,
                      int first_block, int blocks) {
  constexpr int kBytes = kPacking.block_bytes();
  const int first_panel = tile.n / kPanelRows;
  const int pieces = min(q.shape.panels - first_panel, kTileN / kPanelRows) * kWays;
  const int start = 16 * lane_index();
  const char* matrix = static_cast<const char*>(b.data) + tile.group * b.batch_stride + start;
#pragma unroll 2
  for (u32 i = copier_index() / 32; i < pieces; i += Warps::producers) {
    const i64 block =
        i64{first_panel + i / kWays} * q.shape.blocks + (first_block + i % kWays * q.part_blocks);
#pragma unroll
    for (int offset = 0; offset < kDepth * kBytes; offset += 16 * 32) {
      if (offset < (kDepth == 1 ? 1 : blocks) * kBytes - start)
        copy_async(to + i * kDepth * kBytes + start + offset, matrix + block * kBytes + offset);
    }
  }
}

TJ_DEVICE void set_up_stages(const Params& p, const PackedMaps& /*maps*/) {
  if (lane_index() >= p.stages) return;
  const StageRing stage(p.stages, lane_index());
  stage.full().init(kCopiers);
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
