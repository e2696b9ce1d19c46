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
#pragma unroll
    for (int i = 0; i < kHeld; ++i)
      round_pairs(held_[i], accumulator + first_slot_of(kOutBuffers + i));
    tile_ = tile;
    next_ = kOutBuffers;
    StagedEpilogue::store<kOutBuffers>(tile, accumulator);
  }

  // TMA takes about two steps to empty a buffer, so a chunk is sent after every second step.
  TJ_DEVICE void after_step(int step) {
    if (next_ < kChunks && step % 2 == 1) send_next();
  }

  TJ_DEVICE void flush() {
#pragma unroll 1
    while (next_ < kChunks) send_next();
  }

 private:
  static constexpr int kHeld = kChunks - kOutBuffers;
  static constexpr int kWords = kSlotsInChunk / 2;

  TJ_DEVICE void send_next() {
    const u32 buffer = take_buffer();
    put_chunk(held_[0], buffer);
    send(buffer, chunk_of(tile_, next_++));
    // Registers cannot be indexed at run time, so the remaining chunks are shifted to the front.
#pragma unroll
    for (int i = kWords; i < kHeld * kWords; ++i)
      held_[i / kWords - 1][i % kWords] = held_[i / kWords][i % kWords];
  }

  u32 held_[kHeld][kWords];
  OutputTile tile_;
  int next_ = kChunks;
};
