#pragma once

// The two rings through which the producer hands tiles to the consumers. One has the queries of
// items, and the other has the keys and the values of their spans in turn.
//
// Generated above: TileQ, TileK and TileV. The last two share their copies.

#include "attention/schedule.cuh"
#include "ptx/barrier.cuh"

constexpr int kGroupThreads = 128;
constexpr int kConsumerWarps = kTileRows / 16;

// What lies in shared memory after the tiles.
struct Signals {
  struct Pair {
    u64 full;
    u64 empty;
  };

  Pair of_queries[TileQ::copies];
  Pair of_spans[TileK::copies];
  Item items[TileQ::copies];
};

TJ_DEVICE Signals& signals() {
  static_assert(sizeof(Signals) <= kSignalBytes);
  return *shared_pointer<Signals>(TileK::start + TileK::copies * TileK::pitch);
}

// A position in the ring of a tile's copies.
template <class Tile>
class Ring {
 public:
  TJ_DEVICE explicit Ring(u32 index = 0) : index_(index) {}

  TJ_DEVICE u32 tile() const {
    return dynamic_shared_memory() + Tile::start + index_ * Tile::pitch;
  }
  TJ_DEVICE Item& item() const { return signals().items[index_]; }
  TJ_DEVICE Barrier full() const { return {shared_address(&pair().full)}; }
  TJ_DEVICE Barrier empty() const { return {shared_address(&pair().empty)}; }

  TJ_DEVICE void wait_until_full() const { full().wait(lap_); }
  TJ_DEVICE void wait_until_empty() const { empty().wait(lap_ ^ 1); }

  TJ_DEVICE void advance(u32 steps = 1) {
    index_ += steps;
    if (index_ >= Tile::copies) {
      index_ -= Tile::copies;
      lap_ ^= 1;
    }
  }

  // A consumer warp gives the tile back, and moves on.
  TJ_DEVICE void release(u32 steps) {
    __syncwarp();
    if (lane_index() == 0) empty().arrive();
    advance(steps);
  }

 private:
  TJ_DEVICE Signals::Pair& pair() const {
    return (Tile::start == TileQ::start ? signals().of_queries : signals().of_spans)[index_];
  }

  u32 index_;
  u32 lap_ = 0;
};

// Every producer thread arrives at a full barrier, and the one that writes an item does so twice.
TJ_DEVICE void init_rings() {
  if (threadIdx.x < TileQ::copies) {
    Ring<TileQ>(threadIdx.x).full().init(kGroupThreads + 1);
    Ring<TileQ>(threadIdx.x).empty().init(kConsumerWarps);
  }
  if (threadIdx.x < TileK::copies) {
    Ring<TileK>(threadIdx.x).full().init(kGroupThreads);
    Ring<TileK>(threadIdx.x).empty().init(kConsumerWarps);
  }
  __syncthreads();
}
