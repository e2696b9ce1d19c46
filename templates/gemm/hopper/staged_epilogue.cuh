#pragma once

// The epilogue for outputs narrower than f32: each warp passes its sums, a chunk at a time, through
// buffers of its own to TMA. It needs no block-wide barrier, and the stores overlap the next tile's
// MMAs.
//
// Generated above: the shared tile TileOut, which holds one chunk; `stage_chunk`; kIsGrouped,
// kOutBuffers, kSlabs and SharedLayout.

#include "gemm/output_tile.cuh"
#include "tile/run.cuh"
#include "tile/tma_tile.cuh"

constexpr int kSlotsInChunk = TileOut::rows * TileOut::columns / 32;
constexpr int kChunksInSlab = (Accumulator::slots / kSlabs + kSlotsInChunk - 1) / kSlotsInChunk;
constexpr int kChunks = kSlabs * kChunksInSlab;

// A slab's last chunk ends with the slab, and so may overlap the one before it.
TJ_DEVICE int first_slot_of(int chunk) {
  constexpr int kInSlab = Accumulator::slots / kSlabs;
  const int slot = chunk % kChunksInSlab * kSlotsInChunk;
  return chunk / kChunksInSlab * kInSlab + min(slot, kInSlab - kSlotsInChunk);
}

class StagedEpilogue {
 public:
  TJ_DEVICE StagedEpilogue(const Params& p, const TensorMap& out_map)
      : p_(p), map_(out_map), warp_(warp_index()) {}

  template <int Chunks = kChunks>
  TJ_DEVICE void store(OutputTile tile, const f32 (&accumulator)[Accumulator::slots]) {
#pragma unroll
    for (int i = 0; i < Chunks; ++i) {
      const OutputTile chunk = chunk_of(tile, i);
      const u32 buffer = take_buffer();
      stage_chunk(p_, chunk, accumulator + first_slot_of(i), buffer);
      send(buffer, chunk);
    }
  }

  TJ_DEVICE void after_step(int /*step*/) const {}
  TJ_DEVICE void flush() const {}

  // Shared memory must outlive the stores that read it.
  TJ_DEVICE void finish() const { wait_for_tma_stores<0>(); }

 protected:
  TJ_DEVICE OutputTile chunk_of(OutputTile tile, int chunk) const {
    const int slot = first_slot_of(chunk);
    tile.m += Accumulator::row(32 * warp_, slot);
    tile.n += Accumulator::column(32 * warp_, slot);
    return tile;
  }

  TJ_DEVICE u32 take_buffer() {
    wait_for_tma_stores<kOutBuffers - 1>();
    __syncwarp();
    return SharedLayout::out_buffers +
           (warp_ * kOutBuffers + chunks_++ % kOutBuffers) * TileOut::bytes;
  }

  TJ_DEVICE void send(u32 buffer, OutputTile chunk) const {
    publish_shared_writes();
    __syncwarp();
    // A TMA store is clipped at a multiple of 16 bytes rather than at the last column, and is not
    // clipped at the end of a group at all. In those cases the warp stores the chunk itself.
    const bool ends_cleanly = p_.n * sizeof(Out) % 16 == 0 || chunk.n + TileOut::columns <= p_.n;
    const bool is_cut_short = kIsGrouped && chunk.m + TileOut::rows > chunk.m_end;
    if (!p_.out_has_map || !ends_cleanly) {
      copy_out<1>(buffer, chunk);
    } else if (is_cut_short) {
      if (!chunk.is_empty()) copy_out<16 / sizeof(Out)>(buffer, chunk);
    } else if (elect_one()) {
      tma_store_tile<TileOut>(map_, {chunk.batch, chunk.m, chunk.n},
                              dynamic_shared_memory() + buffer);
    }
    commit_tma_stores();
  }

 private:
  // Stores a chunk with ordinary stores, so that an output which TMA cannot write can still use
  // this pipeline's main loop.
  template <u32 Length>
  TJ_DEVICE void copy_out(u32 buffer, OutputTile chunk) const {
    const Window<Out> window = output_window(p_, chunk);
#pragma unroll 1
    for (u32 i = lane_index() * Length; i < TileOut::rows * TileOut::columns; i += 32 * Length) {
      const u32 row = i / TileOut::columns;
      const u32 column = i % TileOut::columns;
      if (!window.holds(row, column)) continue;
      *reinterpret_cast<Run<Out, Length>*>(window.at(row, column).first) =
          *shared_pointer<Run<Out, Length>>(buffer + TileOut::offset(row, column));
    }
  }

  const Params& p_;
  const TensorMap& map_;
  u32 warp_;
  u32 chunks_ = 0;
};
