#pragma once

// The pipeline for any operands and any GPU since sm_80: every thread copies, then multiplies with
// mma.sync. It sums K in the same steps of 16 as the Hopper pipeline, and gives the same bits.
//
// Generated above: the shared tiles TileA and TileB; Stage; the distributions CopyA, CopyB and
// Accumulator; the ldmatrix address maps LinesA and LinesB; kStages; TileWalk and
// TileFormula.

#include "gemm/output_tile.cuh"
#include "ptx/mma.cuh"
#include "ptx/overlap.cuh"
#include "tile/copy_tile.cuh"
#include "tile/global_access.cuh"

template <class Tile>
TJ_DEVICE Window<const u16> operand_window(const GemmOperand& operand, int batch, int row, int rows,
                                           int k, int k_end) {
  const i64 offset = Tile::row_major ? row * operand.pitch + k : k * operand.pitch + row;
  return {static_cast<const u16*>(operand.data) + batch * operand.batch_stride + offset,
          operand.pitch, rows - row, k_end - k};
}

// Loads this warp's fragments of 16 columns of a shared tile.
template <class Tile, class Lines>
TJ_DEVICE void load_fragments(u32 (&registers)[4 * Lines::slots], u32 tile, int k) {
#pragma unroll
  for (int i = 0; i < Lines::slots; ++i) {
    const u32 line = Tile::offset(Lines::row(threadIdx.x, i), k + Lines::column(threadIdx.x, i));
    ldmatrix<Tile::row_major>(registers + 4 * i, tile + line);
  }
}

TJ_DEVICE void multiply_stage(Sums& sums, u32 stage) {
  constexpr int kDown = LinesA::slots;
  constexpr int kAcross = 2 * LinesB::slots;
#pragma unroll
  for (int k = 0; k < kTileK; k += 16) {
    u32 a[4 * kDown];
    load_fragments<TileA, LinesA>(a, stage, k);
#pragma unroll
    for (int matrix = 0; matrix < kMatrices; ++matrix) {
      u32 b[2 * kAcross];
      load_fragments<TileB, LinesB>(b, stage + Stage::b(matrix), k);
#pragma unroll
      for (int i = 0; i < kDown * kAcross; ++i) {
        mma<TileA::Element>(sums[matrix] + 4 * i, a + i / kAcross * 4, b + i % kAcross * 2);
      }
    }
  }
}

TJ_DEVICE void copy_stage(const Params& p, OutputTile tile, u32 stage, int k) {
  copy_tile<TileA, CopyA>(stage,
                          operand_window<TileA>(p.a, tile.batch, tile.m, tile.m_end, k, p.k));
#pragma unroll
  for (int matrix = 0; matrix < kMatrices; ++matrix) {
    copy_tile<TileB, CopyB>(stage + Stage::b(matrix),
                            operand_window<TileB>(p.b[matrix], tile.group, tile.n, p.n, k, p.k));
  }
}

TJ_DEVICE void run_gemm(const Params& p) {
  const auto stage = [](int step) {
    return dynamic_shared_memory() + u32(step) % kStages * Stage::bytes;
  };
  const int steps = step_count(p);
  wait_for_previous_kernel();
  let_next_kernel_start();

  for (TileWalk walk(p); !walk.done(); walk.next()) {
    const OutputTile tile = walk.tile();
    Sums sums = {};
    // Copies run kStages - 1 steps ahead of the multiplies.
    for (int step = 1 - kStages; step < steps; ++step) {
      // After this barrier the stage of `step` has landed, and that of `step - 1` is free.
      wait_for_copies<kStages - 2>();
      __syncthreads();
      if (const int ahead = step + kStages - 1; ahead < steps) {
        copy_stage(p, tile, stage(ahead), ahead * kTileK);
      }
      commit_copies();
      if (step >= 0) multiply_stage(sums, stage(step));
    }
    TileFormula(p, tile).apply(sums);
    store_slots<Accumulator>(output_window(p, tile), sums[0]);
  }
}
