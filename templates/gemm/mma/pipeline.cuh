#pragma once

// The pipeline for any GPU since sm_80, and for any operands. Every warp both copies, into a ring
// of stages, and multiplies. Copies run kStages - 1 steps ahead, and fragments one slice ahead.
//
// Generated above: kStages, TileWalk, TileFormula, Summing and `store_tile`.

#include "gemm/mma/fragments.cuh"
#include "gemm/mma/loads.cuh"

class MainLoop {
 public:
  TJ_DEVICE MainLoop(const Params& p, OutputTile tile)
      : loads_(p, tile),
        summing_(p, tile),
        steps_(step_count(p)),
        has_all_rows_(tile.m + kTileM <= tile.m_end && tile.n + kTileN <= p.n) {}

  TJ_DEVICE void prefetch_weights(int steps) const { loads_.prefetch_weights(steps); }

  TJ_DEVICE void run(Sums& sums) {
    fill_ring();
    int step = 0;
    // A whole tile spreads its copies among its products, with no bounds to check. A tile for a few
    // rows waits for memory, and does better to start them all at once.
    if (!kSwapped && has_all_rows_) {
#pragma unroll 1
      for (; step + kStages - 1 < loads_.whole_steps(); ++step)
        take_step(sums, step,
                  [&](int slice) { loads_.start_share<kSlices - 1, true>(free_, slice); });
    }
#pragma unroll 1
    for (; step < steps_; ++step) {
      loads_.copy(free_, step + kStages - 1);
      take_step(sums, step, [](int /*slice*/) {});
    }
  }

 private:
  TJ_DEVICE void fill_ring() {
#pragma unroll 1
    for (int step = 0; step < kStages - 1; ++step) {
      loads_.copy(current_ + step * Stage::bytes, step);
      commit_copies();
    }
    wait_for_stage();
    fragments_[0].load(current_, 0);
  }

  // Afterwards the next stage has landed, and no warp will read the one before it again.
  static TJ_DEVICE void wait_for_stage() {
    wait_for_copies<kStages - 2>();
    __syncthreads();
  }

  // `copy` is called beside each slice but the last.
  template <class Copy>
  TJ_DEVICE void take_step(Sums& sums, int step, Copy copy) {
    summing_.begin_step(step);
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice) {
      if (slice == kSlices - 1) {
        commit_copies();
        wait_for_stage();
        free_ = current_;
        current_ = current_ == last_stage() ? dynamic_shared_memory() : current_ + Stage::bytes;
      }
      fragments_[(slice + 1) % 2].load(current_, (slice + 1) % kSlices);
      if (slice < kSlices - 1) copy(slice);
      summing_.add(sums, fragments_[slice % 2], slice);
    }
  }

  static TJ_DEVICE u32 last_stage() {
    return dynamic_shared_memory() + (kStages - 1) * Stage::bytes;
  }

  StageLoads loads_;
  Summing summing_;
  Fragments fragments_[2];
  int steps_;
  bool has_all_rows_;
  u32 current_ = dynamic_shared_memory();
  u32 free_ = last_stage();
};

TJ_DEVICE void run_gemm(const Params& p) {
  if (p.prefetch_steps > 0) {
    if (const TileWalk walk(p); !walk.done())
      MainLoop(p, walk.tile()).prefetch_weights(p.prefetch_steps);
  }
  wait_for_previous_kernel();
  let_next_kernel_start();

  for (TileWalk walk(p); !walk.done(); walk.next()) {
    const OutputTile tile = walk.tile();
    if (tile.is_empty()) continue;
    const TileFormula formula(p, tile);
    Sums sums = {};
    MainLoop(p, tile).run(sums);
    formula.apply(sums);
    store_tile(p, tile, sums[0]);
    __syncthreads();
  }
}
