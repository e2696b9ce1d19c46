#pragma once

// Generated above: the shared tile TileOut, whose width is the number of columns that share one
// output scale.

#include "gemm/output_tile.cuh"
#include "number/convert.cuh"
#include "quantize/scale.cuh"

// A warp quantises one chunk, writes it to shared memory at the offset `buffer`, and stores its
// scales to global memory. Each row is spread over four neighbouring lanes. Of every four slots of
// a lane, the first two are in one row and the other two in a second row.
TJ_DEVICE void stage_chunk(const Params& p, OutputTile chunk, const f32* values, u32 buffer) {
  const int columns_left = p.n - chunk.n - Accumulator::column(lane_index(), 0);
#pragma unroll
  for (int first = 0; first < 4; first += 2) {
    f32 largest = 0;
#pragma unroll
    for (int i = 0; i < TileOut::columns / 4; ++i) {
      const int slot = first + i / 2 * 4 + i % 2;
      const bool is_inside = int(Accumulator::column(0, slot)) < columns_left;
      largest = fmaxf(largest, is_inside ? fabsf(values[slot]) : 0);
    }
    const GroupScale scale(largest_among<4>(largest), p.scales_are_powers_of_two);
    const u32 row = Accumulator::row(lane_index(), first);
#pragma unroll
    for (int slot = first; slot < TileOut::columns / 2; slot += 4) {
      const u32 offset = TileOut::offset(row, Accumulator::column(lane_index(), slot));
      *shared_pointer<u16>(buffer + offset) =
          pack<Out>(scale.applied_to(values[slot]), scale.applied_to(values[slot + 1]));
    }
    if (lane_index() % 4 == 0 && chunk.m + int(row) < chunk.m_end && chunk.n < p.n) {
      *entry_of<f32>(p.out_scales, chunk.batch, chunk.m + row, chunk.n / kScaleBlock) =
          scale.value();
    }
  }
}
