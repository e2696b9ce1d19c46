#pragma once

// The staged epilogue for tiles in which a warp has more chunks than shared buffers. Waiting for
// TMA to empty a buffer would leave the tensor cores idle. So the warp holds the remaining chunks
// in registers, and sends them between the steps of the next tile.

#include "gemm/hopper/rounded_chunk.cuh"
#include "gemm/hopper/staged_epilogue.cuh"

class HeldEpilogue : public StagedEpilogue {
 public:
  using StagedEpilogue::StagedEpilogue;

  // Call `flush` first, so that no chunk of the previous tile is still held.
  TJ_DEVICE void store(OutputTile tile, const f32 (&accumulator)[Accumulator::slots]) {
    round_pairs(held_, accumulator + kFirstHeld);
    tile_ = tile;
    next_slot_ = kFirstHeld;
    StagedEpilogue::store<kFirstHeld>(tile, accumulator);
  }

  // TMA takes about two steps to empty a buffer, so a chunk is sent after every second step.
  TJ_DEVICE void after_step(int step) {
    if (next_slot_ < Accumulator::slots && step % 2 == 1) send_next();
  }

  TJ_DEVICE void flush() {
#pragma unroll 1
    while (next_slot_ < Accumulator::slots) send_next();
  }

 private:
  static constexpr int kFirstHeld = kOutBuffers * kSlotsInChunk;
  static constexpr int kHeldWords = (Accumulator::slots - kFirstHeld) / 2;

  TJ_DEVICE void send_next() {
    const u32 buffer = take_buffer();
    put_chunk(held_, buffer);
    send(buffer, chunk_of(tile_, next_slot_));
    next_slot_ += kSlotsInChunk;
    // Registers cannot be indexed at run time, so the remaining chunks are shifted to the front.
#pragma unroll
    for (int i = kSlotsInChunk / 2; i < kHeldWords; ++i) held_[i - kSlotsInChunk / 2] = held_[i];
  }

  u32 held_[kHeldWords];
  OutputTile tile_;
  int next_slot_ = Accumulator::slots;
};
