#pragma once

// The Hopper pipeline: one thread of the last warp feeds a ring of stages through TMA, and the
// warpgroups before it multiply them with wgmma. Blocks are persistent. Two blocks may form a
// cluster whose tiles have an operand in common; each then fetches half of it for both.
//
// Generated above: the shared tiles TileA and TileB; the distribution Accumulator; Wgmma; an
// Epilogue; kConsumerWarps and kSlabs; and kSwapped, which puts b on wgmma's 64-row side so that a
// small M wastes none of it.

#include "gemm/stage_ring.cuh"
#include "gemm/tile_walk.cuh"
#include "ptx/overlap.cuh"
#include "ptx/wgmma.cuh"
#include "tile/tma_tile.cuh"

TJ_DEVICE int step_count(const GemmParams& p) { return (p.k + kTileK - 1) / kTileK; }

TJ_DEVICE void produce(const GemmParams& p, const TensorMap& a_map, const TensorMap& b_map) {
  TileWalk walk(p.grid);
  OutputTile tile = walk.tile();
  const Sharing a_sharing = {p.grid.share_a, walk.rank_in_pair()};
  const Sharing b_sharing = {p.grid.share_b, walk.rank_in_pair()};
  const auto origin = [&](const GemmOperand& operand, int row, int step) {
    return TileOrigin{operand.batch_stride != 0 ? tile.batch : 0, row, step * kTileK};
  };
  const auto load_a = [&](const StageRing& stage, int step) {
    tma_load_tile<TileA>(stage.a(), a_map, origin(p.a, tile.m, step), stage.full(), a_sharing,
                         l2_policy(false));
  };
  const auto open_and_load_b = [&](const StageRing& stage, int step) {
    stage.wait_until_empty();
    stage.full().arrive_expecting(p.bytes_per_stage);
    tma_load_tile<TileB>(stage.b(), b_map, origin(p.b, tile.n, step), stage.full(), b_sharing,
                         l2_policy(p.b_is_read_once));
  };

  // Memory is kept busy while the previous kernel ends: constant weights fill the ring, and the
  // next of any weights are brought into L2.
  const int steps = step_count(p);
  int opened = p.constant_weights ? min(steps, p.stages) : 0;
  StageRing early(p.stages);
#pragma unroll 1
  for (int step = 0; step < opened; ++step, early.advance()) open_and_load_b(early, step);
#pragma unroll 1
  for (int step = opened; step < min(steps, opened + p.prefetch_steps); ++step) {
    tma_prefetch_tile<TileB>(b_map, origin(p.b, tile.n, step), b_sharing);
  }
  wait_for_previous_kernel();
  let_next_kernel_start();

  StageRing ring(p.stages);
  while (true) {
#pragma unroll 1
    for (int step = 0; step < steps; ++step, ring.advance()) {
      if (step >= opened) open_and_load_b(ring, step);
      load_a(ring, step);
    }
    if (walk.is_last()) break;
    walk.next();
    tile = walk.tile();
    opened = 0;
  }

  // A block must not exit while its partner's consumers can still signal its barriers.
  if (walk.is_paired()) {
#pragma unroll 1
    for (int i = 0; i < p.stages; ++i, ring.advance()) ring.wait_until_empty();
  }
}

TJ_DEVICE void consume(const GemmParams& p, const TensorMap& out_map) {
  TileWalk walk(p.grid);
  const u32 first_row = warp_index() / 4 * 64 * kSlabs;
  const int steps = step_count(p);
  const auto release = [&](Barrier empty) {
    if (lane_index() <= u32{walk.is_paired()}) empty.arrive_in(lane_index());
  };
  StageRing ring(p.stages);
  Epilogue epilogue(p, out_map);
  f32 accumulator[Accumulator::slots];

  // Consumers need no wait for the previous kernel: all that they store comes from loads of a,
  // which the producer issues after its own.
  for (; !walk.done(); walk.next()) {
    const OutputTile tile = walk.tile();
    Barrier previous = {};
#pragma unroll 1
    for (int step = 0; step < steps; ++step, ring.advance()) {
      ring.wait_until_full();
      if constexpr (kSwapped) {
        // Memory is the limit here, so the stage goes back to the producer as soon as it can.
        start_product<Wgmma, TileB, TileA>(accumulator, ring.b(), ring.a(), first_row, step > 0);
        wgmma_wait<0>();
        release(ring.empty());
      } else {
        // One stage's wgmmas stay in flight, so that the tensor cores never drain.
        start_product<Wgmma, TileA, TileB>(accumulator, ring.a(), ring.b(), first_row, step > 0);
        wgmma_wait<1>();
        if (step > 0) release(previous);
        previous = ring.empty();
      }
    }
    if constexpr (!kSwapped) {
      wgmma_wait<0>();
      release(previous);
    }
    pin(accumulator);
    epilogue.store(tile, accumulator);
  }
  epilogue.finish();
}

TJ_DEVICE void run_gemm(const GemmParams& p, const TensorMap& a_map, const TensorMap& b_map,
                        const TensorMap& out_map) {
  const bool is_producer = warp_index() == kConsumerWarps;
  const bool is_paired = TileWalk(p.grid).is_paired();
  if (is_producer && elect_one()) {
    prefetch(b_map);
    prefetch(a_map);
    if (p.out_has_map) prefetch(out_map);
  }
  if (threadIdx.x < p.stages) {
    const StageRing stage(p.stages, threadIdx.x);
    stage.full().init(1);
    stage.empty().init(kConsumerWarps << int{is_paired});
    publish_barriers();
  }
  __syncthreads();
  if (is_paired) sync_cluster();

  if (!is_producer) {
    consume(p, out_map);
  } else if (elect_one()) {
    produce(p, a_map, b_map);
  }
}
