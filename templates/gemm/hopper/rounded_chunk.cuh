#pragma once

// Generated above: the shared tile TileOut and its stmatrix address map LinesOut; kSwapped.

#include "gemm/output_tile.cuh"
#include "number/convert.cuh"
#include "ptx/shared.cuh"

template <int Count>
TJ_DEVICE void round_pairs(u32 (&words)[Count], const f32* values) {
#pragma unroll
  for (int i = 0; i < Count; ++i) words[i] = pack<Out>(values[2 * i], values[2 * i + 1]);
}

// A warp puts one chunk of its sums at this offset in shared memory.
TJ_DEVICE void put_chunk(const u32* words, u32 buffer) {
#pragma unroll
  for (int i = 0; i < LinesOut::slots; ++i) {
    const u32* w = words + 4 * i;
    const u32 line =
        TileOut::offset(LinesOut::row(lane_index(), i), LinesOut::column(lane_index(), i));
    stmatrix<!kSwapped>(dynamic_shared_memory() + buffer + line, {w[0], w[1], w[2], w[3]});
  }
}

TJ_DEVICE void stage_chunk(const Params& /*p*/, OutputTile /*chunk*/, const f32* values,
                           u32 buffer) {
  u32 words[4 * LinesOut::slots];
  round_pairs(words, values);
  put_chunk(words, buffer);
}
