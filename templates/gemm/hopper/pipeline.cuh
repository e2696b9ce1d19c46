#pragma once

// The Hopper pipeline: a producer warp fills a ring of stages through TMA, and the consumer
// warpgroups multiply them with wgmma. Blocks are persistent. The blocks of a cluster refill a
// stage only when all of them have finished with it, so they request an operand that they have in
// common at the same time.
//
// Generated above: the shared tiles TileA and TileB; Wgmma; TileWalk, `copy_scales`,
// `sum_products`, TileFormula and Epilogue; Warps; kSlabs; and kSwapped, which makes b
// the operand that wgmma takes 64 rows of, so that a small M wastes none of them.

#include "gemm/hopper/stage_ring.cuh"
#include "gemm/output_tile.cuh"
#include "ptx/overlap.cuh"
#include "ptx/wgmma.cuh"
#include "tile/tma_tile.cuh"

struct GemmMaps {
  const TensorMap& a;
  const TensorMap* b[kMatrices];
  const TensorMap& out;
};

// The TMA loads of one tile, which a single thread issues.
struct TileLoads {
  TJ_DEVICE void load_a(const StageRing& stage, int step) const {
    tma_load_tile<TileA>(stage.a(), maps.a, origin(p.a, tile.batch, tile.m, step), stage.full(),
                         a_sharing(), l2_policy(false));
  }

  TJ_DEVICE void open_and_load_b(const StageRing& stage, int step) const {
    stage.full().arrive_expecting(p.bytes_per_stage);
#pragma unroll
    for (int i = 0; i < kMatrices; ++i) {
      tma_load_tile<TileB>(stage.b(i), *maps.b[i], origin(p.b[i], tile.group, tile.n, step),
                           stage.full(), b_sharing(), l2_policy(p.b_is_read_once));
    }
  }

  TJ_DEVICE void prefetch_b(int step) const {
#pragma unroll
    for (int i = 0; i < kMatrices; ++i) {
      tma_prefetch_tile<TileB>(*maps.b[i], origin(p.b[i], tile.group, tile.n, step), b_sharing());
    }
  }

  TJ_DEVICE Sharing a_sharing() const { return {p.grid.cluster.shares_a, blockIdx.x % 2}; }
  TJ_DEVICE Sharing b_sharing() const { return {p.grid.cluster.shares_b, blockIdx.x % 2}; }

  static TJ_DEVICE TileOrigin origin(const GemmOperand& operand, int matrix, int row, int step) {
    return {operand.batch_stride != 0 ? matrix : 0, row, step * kTileK};
  }

  const Params& p;
  const GemmMaps& maps;
  OutputTile tile;
};

TJ_DEVICE void produce(const Params& p, const GemmMaps& maps) {
  TileWalk walk(p);
  TileLoads loads = {p, maps, walk.tile()};

  // Keep memory busy while the previous kernel finishes. If the weights are constant, their first
  // steps are loaded into the ring. Constant or not, the steps after those are prefetched into L2.
  const int steps = step_count(p);
  int opened = min(steps, p.early_steps);
  if (!walk.done() && elect_one()) {
    StageRing early(p.stages);
#pragma unroll 1
    for (int step = 0; step < opened; ++step, early.advance()) loads.open_and_load_b(early, step);
#pragma unroll 1
    for (int step = opened; step < min(steps, opened + p.prefetch_steps); ++step) {
      loads.prefetch_b(step);
    }
  }
  wait_for_previous_kernel();
  let_next_kernel_start();

  StageRing ring(p.stages);
  for (; !walk.done(); walk.next(), loads.tile = walk.tile(), opened = 0) {
#pragma unroll 1
    for (int step = 0; step < steps; ++step, ring.advance()) {
      if (step >= opened) ring.wait_until_empty();
      if (elect_one()) {
        if (step >= opened) loads.open_and_load_b(ring, step);
        loads.load_a(ring, step);
      }
    }
  }

  // A block must not exit while its partners' consumers can still signal its barriers.
  if (size_of(p.grid.cluster) > 1) {
#pragma unroll 1
    for (int i = 0; i < p.stages; ++i, ring.advance()) ring.wait_until_empty();
  }
}

TJ_DEVICE void consume(const Params& p, const TensorMap& out_map) {
  const u32 first_row = warp_index() / 4 * 64 * kSlabs;
  StageRing ring(p.stages);
  Epilogue epilogue(p, out_map);
  // The first wgmma ignores these values. But if they are undefined, the ptxas of CUDA 12.4 to 12.8
  // makes every wgmma wait for the one before it.
  Sums sums = {};
  wait_for_previous_kernel();
  for (TileWalk walk(p); !walk.done(); walk.next()) {
    const OutputTile tile = walk.tile();
    const TileFormula formula(p, tile);
    sum_products(p, sums, ring, first_row, epilogue);
    epilogue.flush();
    if (tile.is_empty()) continue;
    formula.apply(sums);
    epilogue.store(tile, sums[0]);
  }
  epilogue.flush();
  epilogue.finish();
}

TJ_DEVICE void run_gemm(const Params& p, const GemmMaps& maps) {
  const u32 warp = warp_index();
  if (warp == Warps::tile_loader && elect_one()) {
#pragma unroll
    for (int i = 0; i < kMatrices; ++i) prefetch(*maps.b[i]);
    prefetch(maps.a);
    if (p.out_has_map) prefetch(maps.out);
  }
  if (threadIdx.x < p.stages) {
    const StageRing stage(p.stages, threadIdx.x);
    stage.full().init(1 + kScaleArrivals);
    stage.empty().init(Warps::consumers * size_of(p.grid.cluster));
    publish_barriers();
  }
  __syncthreads();
  if (size_of(p.grid.cluster) > 1) sync_cluster();

  if (warp < Warps::consumers) {
    if constexpr (Warps::lends_registers) raise_registers_to<232>();
    consume(p, maps.out);
  } else {
    if constexpr (Warps::lends_registers) lower_registers_to<40>();
    if (warp == Warps::tile_loader) produce(p, maps);
    if (warp == Warps::scale_copier) copy_scales(p);
  }
}
