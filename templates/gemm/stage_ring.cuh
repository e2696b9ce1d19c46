#pragma once

#include "ptx/barrier.cuh"

// Generated above: TileA, TileB, kStagesOffset.

// A position in the ring of stages that the producer fills and the consumers drain. Shared memory
// starts with two barriers for each stage.
class StageRing {
 public:
  TJ_DEVICE explicit StageRing(u32 stages, u32 index = 0) : stages_(stages), index_(index) {}

  TJ_DEVICE u32 a() const {
    return dynamic_shared_memory() + kStagesOffset + index_ * (TileA::bytes + TileB::bytes);
  }
  TJ_DEVICE u32 b() const { return a() + TileA::bytes; }

  // Ends a phase when the stage's bytes have landed.
  TJ_DEVICE Barrier full() const { return {dynamic_shared_memory() + 16 * index_}; }

  // Ends a phase when every consumer warp, of both blocks in a pair, has finished with the stage.
  TJ_DEVICE Barrier empty() const { return {full().address + 8}; }

  TJ_DEVICE void wait_until_full() const { full().wait(lap_); }
  TJ_DEVICE void wait_until_empty() const { empty().wait(lap_ ^ 1); }

  TJ_DEVICE void advance() {
    if (++index_ == stages_) {
      index_ = 0;
      lap_ ^= 1;
    }
  }

 private:
  u32 stages_;
  u32 index_;
  u32 lap_ = 0;
};
