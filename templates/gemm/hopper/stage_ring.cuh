#pragma once

#include "ptx/barrier.cuh"

// Generated above: Stage and SharedLayout.

// A position in the ring of stages that the producer fills and the consumers drain.
class StageRing {
 public:
  TJ_DEVICE explicit StageRing(u32 stages, u32 index = 0) : stages_(stages), index_(index) {}

  TJ_DEVICE u32 index() const { return index_; }

  TJ_DEVICE u32 a() const {
    return dynamic_shared_memory() + SharedLayout::stages + index_ * Stage::bytes;
  }
  TJ_DEVICE u32 b(int matrix) const { return a() + Stage::b(matrix); }

  // The barrier whose phase completes when all of the stage's bytes have arrived.
  TJ_DEVICE Barrier full() const { return barrier(SharedLayout::full); }

  // The barrier whose phase completes when every consumer warp, of every block in the cluster, has
  // finished with the stage.
  TJ_DEVICE Barrier empty() const { return barrier(SharedLayout::empty); }

  TJ_DEVICE void wait_until_full() const { full().wait(lap_); }
  TJ_DEVICE void wait_until_empty() const { empty().wait(lap_ ^ 1); }

  TJ_DEVICE void advance() {
    if (++index_ == stages_) {
      index_ = 0;
      lap_ ^= 1;
    }
  }

 private:
  TJ_DEVICE Barrier barrier(u32 offset) const {
    return {dynamic_shared_memory() + SharedLayout::barrier_pitch * index_ + offset};
  }

  u32 stages_;
  u32 index_;
  u32 lap_ = 0;
};

// A whole consumer warp tells the producers, through a stage's `empty`, that it has finished.
TJ_DEVICE void release(Barrier empty, u32 cluster_size) {
  if (lane_index() < cluster_size) empty.arrive_in(lane_index());
}
