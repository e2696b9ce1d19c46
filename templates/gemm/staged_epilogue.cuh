#pragma once

// The epilogue for 16-bit outputs: each warp passes its rows, a chunk at a time, through buffers of
// its own to TMA. It needs no block-wide barrier, and the stores overlap the next tile's MMAs.
//
// Generated above: the shared tile TileOut, which holds one chunk; its stmatrix address map
// LinesOut; kOutBuffers and kOutOffset.

#include "gemm/tile_walk.cuh"
#include "number/convert.cuh"
#include "ptx/shared.cuh"
#include "tile/tma_tile.cuh"

class Epilogue {
 public:
  TJ_DEVICE Epilogue(const GemmParams& p, const TensorMap& out_map)
      : p_(p), map_(out_map), warp_(warp_index()) {}

  TJ_DEVICE void store(OutputTile tile, const f32 (&accumulator)[Accumulator::slots]) {
#pragma unroll
    for (int slot = 0; slot < Accumulator::slots; slot += 8 * LinesOut::slots) {
      const u32 buffer = take_buffer();
#pragma unroll
      for (int i = 0; i < LinesOut::slots; ++i) {
        const f32* v = accumulator + slot + 8 * i;
        stmatrix(buffer + TileOut::offset(LinesOut::row(lane_index(), i),
                                          LinesOut::column(lane_index(), i)),
                 {pack<Out>(v[0], v[1]), pack<Out>(v[2], v[3]), pack<Out>(v[4], v[5]),
                  pack<Out>(v[6], v[7])});
      }
      publish_shared_writes();
      __syncwarp();
      send(buffer, {tile.batch, tile.m + int(Accumulator::row(32 * warp_, slot)),
                    tile.n + int(Accumulator::column(0, slot))});
    }
  }

  // Shared memory must outlive the stores that read it.
  TJ_DEVICE void finish() const { wait_for_tma_stores<0>(); }

 private:
  TJ_DEVICE u32 take_buffer() {
    wait_for_tma_stores<kOutBuffers - 1>();
    __syncwarp();
    const u32 index = warp_ * kOutBuffers + chunks_++ % kOutBuffers;
    return dynamic_shared_memory() + kOutOffset + index * TileOut::bytes;
  }

  TJ_DEVICE void send(u32 buffer, TileOrigin at) const {
    // TMA cuts a store off at a multiple of 16 bytes, not at the last column.
    const bool ends_cleanly = p_.n * sizeof(Out) % 16 == 0 || at.column + TileOut::columns <= p_.n;
    if (!p_.out_has_map || !ends_cleanly) {
      copy_out(buffer, at);
    } else if (elect_one()) {
      tma_store_tile<TileOut>(map_, at, buffer);
    }
    commit_tma_stores();
  }

  // An output that TMA cannot write is no reason to give up the fast main loop.
  TJ_DEVICE void copy_out(u32 buffer, TileOrigin at) const {
    const Window<Out> window = output_window(p_, {at.batch, at.row, at.column});
#pragma unroll 1
    for (u32 i = lane_index(); i < TileOut::rows * TileOut::columns; i += 32) {
      const u32 row = i / TileOut::columns;
      const u32 column = i % TileOut::columns;
      const Out value = {load_shared_u16(buffer + TileOut::offset(row, column))};
      if (window.holds(row, column)) window.first[row * window.pitch + column] = value;
    }
  }

  const GemmParams& p_;
  const TensorMap& map_;
  u32 warp_;
  u32 chunks_ = 0;
};
