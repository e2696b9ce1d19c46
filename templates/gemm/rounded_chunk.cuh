#pragma once

// Generated above: the shared tile TileOut, and its stmatrix address map LinesOut.

#include "gemm/output_tile.cuh"
#include "number/convert.cuh"
#include "ptx/shared.cuh"

// A warp rounds one chunk of its rows to 16 bits, and puts it at this offset in shared memory.
TJ_DEVICE void stage_chunk(const GemmParams& /*p*/, OutputTile /*chunk*/, const f32* values,
                           u32 buffer) {
#pragma unroll
  for (int i = 0; i < LinesOut::slots; ++i) {
    const f32* v = values + 8 * i;
    const u32 line =
        TileOut::offset(LinesOut::row(lane_index(), i), LinesOut::column(lane_index(), i));
    stmatrix(dynamic_shared_memory() + buffer + line,
             {pack<Out>(v[0], v[1]), pack<Out>(v[2], v[3]), pack<Out>(v[4], v[5]),
              pack<Out>(v[6], v[7])});
  }
}
