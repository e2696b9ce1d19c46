#pragma once

// The producer warp on Hopper, where TMA fills the stages.

#include "gemm/packed/stage.cuh"
#include "ptx/overlap.cuh"
#include "ptx/tma_5d.cuh"

// The loads of one round of a tile, which a single thread issues. `block` counts from the start of
// a part.
struct RoundLoads {
  TJ_DEVICE void open_and_load_b(const StageRing& stage, int block) const {
    stage.full().arrive_expecting(p.bytes_per_stage);
#pragma unroll
    for (int i = 0; i < kMatrices; ++i) {
      tma_load_5d(
          stage.b(i), *maps.b[i],
          {0, block * kPieces, first_part, tile.n / kPanelRows, matrix_of(p.b[i], tile.group)},
          stage.full(), l2_policy(p.b_is_read_once));
    }
  }

  TJ_DEVICE void prefetch_b(int block) const {
#pragma unroll
    for (int i = 0; i < kMatrices; ++i) {
      tma_prefetch_5d(*maps.b[i], {0, block * kPieces, first_part, tile.n / kPanelRows,
                                   matrix_of(p.b[i], tile.group)});
    }
  }

  // The two blocks of a pair take the boxes in turn, and multicast them.
  TJ_DEVICE void load_a(const StageRing& stage, int block) const {
    const int matrix = matrix_of(p.a, tile.batch);
    if (kWays > 1 && q.map_of_a == MapOfA::parts) {
      tma_load_5d(stage.a(), maps.a, {0, tile.m, 2 * block, first_part, matrix}, stage.full(),
                  l2_policy(false));
      return;
    }
    const bool is_shared = p.grid.cluster.shares_a;
    const bool has_strips = q.map_of_a == MapOfA::strips;
    const u32 box = q.strips_in_box;
#pragma unroll 1
    for (u32 i = is_shared ? blockIdx.x % 2 * box : 0; i < kWays * kStrips;
         i += is_shared ? 2 * box : box) {
      const int strip = 2 * ((first_part + i / kStrips) * q.part_blocks + block) + i % kStrips;
      const Origin5d at = {has_strips ? 0 : kStripColumns * strip, tile.m, has_strips ? strip : 0,
                           0, matrix};
      const u32 to = stage.a() + i * TileA::offset(0, kStripColumns);
      if (is_shared) {
        tma_load_5d_for_pair(to, maps.a, at, stage.full());
      } else {
        tma_load_5d(to, maps.a, at, stage.full(), l2_policy(false));
      }
    }
  }

  static TJ_DEVICE int matrix_of(const GemmOperand& operand, int matrix) {
    return operand.batch_stride != 0 ? matrix : 0;
  }

  static constexpr int kStrips = 2 * kDepth;
  static constexpr int kPieces = pieces_in_block(kPacking);

  const Params& p;
  const PackedParams& q;
  const PackedMaps& maps;
  OutputTile tile;
  int first_part;
};

// The producer warp calls this before the block's first barrier.
TJ_DEVICE void set_up_stages(const Params& p, const PackedMaps& maps) {
  if (p.k > 0 && elect_one()) {
#pragma unroll
    for (int i = 0; i < kMatrices; ++i) prefetch(*maps.b[i]);
    prefetch(maps.a);
  }
  if (lane_index() < p.stages) {
    const StageRing stage(p.stages, lane_index());
    stage.full().init(1);
    stage.empty().init(Warps::consumers * size_of(p.grid.cluster));
    publish_barriers();
  }
}

TJ_DEVICE void wait_for_set_up(const Params& p) {
  __syncthreads();
  if (size_of(p.grid.cluster) > 1) sync_cluster();
}

TJ_DEVICE void release_stage(const Params& p, Barrier empty) {
  release(empty, size_of(p.grid.cluster));
}

// Keeps memory busy while the previous kernel finishes. If the weights are constant, their first
// blocks are loaded into the ring. Constant or not, the blocks after those are prefetched into L2.
// Returns how many were loaded.
TJ_DEVICE int get_ahead(const RoundLoads& loads) {
  const Params& p = loads.p;
  const PackedParams& q = loads.q;
  const int opened = min(q.part_blocks, p.early_steps * kDepth);
  if (elect_one()) {
    StageRing early(p.stages);
#pragma unroll 1
    for (int block = 0; block < opened; block += kDepth, early.advance())
      loads.open_and_load_b(early, block);
#pragma unroll 1
    for (int block = opened; block < min(q.part_blocks, opened + p.prefetch_steps * kDepth);
         block += kDepth)
      loads.prefetch_b(block);
  }
  return opened;
}

TJ_DEVICE void produce(const Params& p, const PackedParams& q, const PackedMaps& maps) {
  TileWalk walk(p);
  RoundLoads loads = {p, q, maps, settled(walk.tile()), 0};

  int opened = walk.done() ? 0 : get_ahead(loads);
  wait_for_previous_kernel();
  let_next_kernel_start();

  StageRing ring(p.stages);
  for (; !walk.done(); walk.next(), loads.tile = walk.tile()) {
#pragma unroll 1
    for (loads.first_part = 0; loads.first_part < kParts; loads.first_part += kWays, opened = 0) {
#pragma unroll 1
      for (int block = 0; block < q.part_blocks; block += kDepth, ring.advance()) {
        if (block >= opened) ring.wait_until_empty();
        if (elect_one()) {
          if (block >= opened) loads.open_and_load_b(ring, block);
          loads.load_a(ring, block);
        }
      }
    }
  }

  // A block must not exit while its partners' consumers can still signal its barriers.
  if (size_of(p.grid.cluster) > 1) {
#pragma unroll 1
    for (int i = 0; i < p.stages; ++i, ring.advance()) ring.wait_until_empty();
  }
}
