#pragma once

// The epilogue for tall tiles with 16-bit outputs, on GPUs that have no TMA. A warp has the
// transpose of its part of the output, so it turns that in registers, and stores whole sectors.

#include "gemm/hopper/direct_epilogue.cuh"
#include "number/convert.cuh"
#include "ptx/mma.cuh"

class TurnedEpilogue : public DirectEpilogue {
 public:
  using DirectEpilogue::DirectEpilogue;

  TJ_DEVICE void store(OutputTile tile, const f32 (&sums)[Accumulator::slots]) const {
    const Window<Out> out = output_window(p_, tile);
    if (!out.is_aligned(8) || out.columns % 4 != 0) {
      DirectEpilogue::store(tile, sums);
      return;
    }
    // Four slots are 8 rows and 16 columns. Each lane ends up with four columns of one row.
    const bool is_odd = lane_index() % 2 == 1;
    const Window<Out> mine =
        out.at(lane_index() / 4, Accumulator::column(threadIdx.x & ~31U, 0) + lane_index() % 2 * 8 +
                                     (lane_index() & 2) * 2);
#pragma unroll
    for (int slot = 0; slot < Accumulator::slots; slot += 4) {
      const u32 left = transposed_matrix(pack<Out>(sums[slot], sums[slot + 1]));
      const u32 right = transposed_matrix(pack<Out>(sums[slot + 2], sums[slot + 3]));
      const u32 other = __shfl_xor_sync(~0U, is_odd ? left : right, 1);
      const int row = Accumulator::row(0, slot);
      const int column = Accumulator::column(0, slot);
      if (mine.holds(row, column)) {
        *reinterpret_cast<Words<8>*>(mine.at(row, column).first) = {is_odd ? other : left,
                                                                    is_odd ? right : other};
      }
    }
  }
};
