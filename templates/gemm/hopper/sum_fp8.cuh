#pragma once

// Products of FP8 numbers. The tensor cores keep too few bits of a long sum, so they sum only
// kPartialDepth of K at a time. Each such partial sum is then scaled, and added to the total in
// f32.
//
// Generated above: kPartialDepth; kPartialsInFlight, which is as many partial sums as the registers
// hold; `partial_scale`; and Epilogue.

#include "gemm/hopper/stage_ring.cuh"
#include "gemm/output_tile.cuh"
#include "ptx/wgmma.cuh"

// Identifies one partial sum within a stage, by the block of K that it covers, the matrix of
// weights, and the part of the tile that its wgmma computes.
struct Partial {
  // A tall tile is divided into its slabs. A tile that is too wide for its partial sums to fit in
  // registers beside its totals is divided into a left and a right half.
  static constexpr int kParts = Accumulator::slots / Wgmma::slots;
  static constexpr int kInStage = kTileK / kPartialDepth * kMatrices * kParts;

  TJ_DEVICE explicit Partial(int index)
      : block(index / kParts / kMatrices),
        matrix(index / kParts % kMatrices),
        part(index % kParts) {}

  int block;
  int matrix;
  int part;
};

using PartialSlots = f32[Wgmma::slots];

template <class Tall, class Wide>
TJ_DEVICE void issue_partial(PartialSlots& partial, Partial which, u64 tall, u64 wide) {
  const int slab_row = kSlabs > 1 ? which.part * 64 : 0;
  const int wide_row = kSlabs > 1 ? 0 : which.part * 2 * Wgmma::slots;
#pragma unroll
  for (int k = 0; k < kPartialDepth; k += Wgmma::depth) {
    const int column = which.block * kPartialDepth + k;
    Wgmma::issue(partial, advance<Tall>(tall, slab_row, column),
                 advance<Wide>(wide, wide_row, column), k > 0);
  }
}

TJ_DEVICE void issue_partial(PartialSlots& partial, Partial which, const StageRing& stage,
                             u32 first_row) {
  // The tensor cores may be idle until this wgmma is issued, so its descriptors must be quick to
  // make. Those of stage 0 are computed once, outside the loop, and one addition moves them to this
  // stage.
  const StageRing first(1);
  const auto moved = [&](u64 descriptor) {
    return descriptor >> 32 << 32 | (u32(descriptor) + stage.index() * (Stage::bytes / 16));
  };
  const u64 a = moved(describe<TileA>(first.a(), kSwapped ? 0 : first_row));
  const u64 b = moved(describe<TileB>(first.b(which.matrix), kSwapped ? first_row : 0));
  if constexpr (kSwapped) {
    issue_partial<TileB, TileA>(partial, which, b, a);
  } else {
    issue_partial<TileA, TileB>(partial, which, a, b);
  }
}

// Whether to wait for the next stage while this stage's wgmmas are still running, which hides the
// wait. When two warpgroups share a narrow tile, their wgmmas are too short to hide it.
constexpr bool kLooksAhead = kSwapped || kTileM == 64 || kMatrices * kTileN > 64;

// Computes kPartialsInFlight partial sums, starting with number `first`, and adds them to the
// totals. While one warpgroup adds, the other uses the tensor cores.
TJ_DEVICE void add_partials(const Params& p, Sums& sums, const StageRing& stage, u32 first_row,
                            int first, bool has_next_stage) {
  const bool is_last = first + kPartialsInFlight == Partial::kInStage;
  PartialSlots partials[kPartialsInFlight];

  // Most slots have the same scale, so the compiler gives them one register.
  PartialSlots scales[kPartialsInFlight];
  wgmma_begin();
#pragma unroll
  for (int i = 0; i < kPartialsInFlight; ++i) {
    issue_partial(partials[i], Partial(first + i), stage, first_row);
  }
  wgmma_commit();
  if constexpr (kLooksAhead) {
    // The wait helps even when it returns at once. Without it, ptxas would move the loads of the
    // scales in front of the last wgmma and delay it, but ptxas moves nothing across a loop.
    StageRing awaited = stage;
    if (is_last && has_next_stage) awaited.advance();
    awaited.wait_until_full();
  }
#pragma unroll
  for (int i = 0; i < kPartialsInFlight; ++i) {
    const Partial which(first + i);
#pragma unroll
    for (int slot = 0; slot < Wgmma::slots; ++slot) {
      scales[i][slot] =
          partial_scale(stage, which.block, which.matrix, which.part * Wgmma::slots + slot);
    }
  }
  wgmma_wait<0>();
  if (is_last) release(stage.empty(), size_of(p.grid.cluster));
#pragma unroll
  for (int i = 0; i < kPartialsInFlight; ++i) {
    const Partial which(first + i);
    f32* total = sums[which.matrix] + which.part * Wgmma::slots;
    pin(partials[i]);
#pragma unroll
    for (int slot = 0; slot < Wgmma::slots; ++slot) {
      total[slot] = fmaf(partials[i][slot], scales[i][slot], total[slot]);
    }
  }
}

// The main loop for one tile: consumes one stage of the ring for each step of K.
TJ_DEVICE void sum_products(const Params& p, Sums& sums, StageRing& ring, u32 first_row,
                            Epilogue& /*holds_nothing*/) {
  clear(sums);
  if (kLooksAhead && p.k > 0) ring.wait_until_full();
#pragma unroll 1
  for (int step = 0; step < step_count(p); ++step, ring.advance()) {
    if (!kLooksAhead) ring.wait_until_full();
#pragma unroll
    for (int first = 0; first < Partial::kInStage; first += kPartialsInFlight) {
      add_partials(p, sums, ring, first_row, first, step + 1 < step_count(p));
    }
  }
}
