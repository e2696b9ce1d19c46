#pragma once

// Products of 16-bit numbers, which the tensor cores sum over all of K.
//
// Generated above: Epilogue; kIsBoundByMemory; and kMayHaveNoK, which is false if another pipeline
// takes the calls with a K of 0.

#include "gemm/hopper/stage_ring.cuh"
#include "gemm/output_tile.cuh"
#include "ptx/wgmma.cuh"

TJ_DEVICE void start_stage(Sums& sums, const StageRing& stage, u32 first_row, bool accumulate) {
#pragma unroll
  for (int i = 0; i < kMatrices; ++i) {
    if constexpr (kSwapped) {
      start_product<Wgmma, TileB, TileA>(sums[i], stage.b(i), stage.a(), first_row, accumulate);
    } else {
      start_product<Wgmma, TileA, TileB>(sums[i], stage.a(), stage.b(i), first_row, accumulate);
    }
  }
}

// The main loop for one tile: consumes one stage of the ring for each step of K.
TJ_DEVICE void sum_products(const Params& p, Sums& sums, StageRing& ring, u32 first_row,
                            Epilogue& epilogue) {
  if constexpr (kMayHaveNoK) clear(sums);
  Barrier previous = {};
#pragma unroll 1
  for (int step = 0; step < step_count(p); ++step, ring.advance()) {
    ring.wait_until_full();
    start_stage(sums, ring, first_row, step > 0);
    if constexpr (kIsBoundByMemory) {
      // The stage goes back to the producer as soon as it can.
      wgmma_wait<0>();
      release(ring.empty(), size_of(p.grid.cluster));
    } else {
      // One stage's wgmmas stay in flight, so that the tensor cores never drain.
      wgmma_wait<kMatrices>();
      if (step > 0) release(previous, size_of(p.grid.cluster));
      previous = ring.empty();
      epilogue.after_step(step);
    }
  }
  if constexpr (!kIsBoundByMemory) {
    wgmma_wait<0>();
    if (!kMayHaveNoK || p.k > 0) release(previous, size_of(p.grid.cluster));
  }
#pragma unroll
  for (int i = 0; i < kMatrices; ++i) pin(sums[i]);
}
