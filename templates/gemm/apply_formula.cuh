#pragma once

// Generated above: kReadsMatrices, and the struct Formula, which is constructed once for each tile,
// and then reads the inputs and computes the result of each slot.

#include "gemm/site.cuh"

// The compiler hoists all the loads between two branches to the front. Slots are therefore taken in
// batches, of a size whose inputs fit in registers.
constexpr int kSlotsAtOnce = sizeof(Formula::Inputs) > 8 ? 16 : 32;

TJ_DEVICE bool is_outside(const Params& p, OutputTile tile, int first) {
  u32 top = kTileM;
  u32 left = kTileN;
#pragma unroll
  for (int slot = first; slot < first + kSlotsAtOnce && slot < Accumulator::slots; ++slot) {
    top = min(top, Accumulator::row(0, slot));
    left = min(left, Accumulator::column(0, slot));
  }
  return tile.m + int(top) >= tile.m_end || tile.n + int(left) >= p.n;
}

// The reads have no arithmetic between them, so the compiler merges the loads of slots that are in
// the same row or column.
template <bool ByPairs>
TJ_DEVICE void read_inputs(const Params& p, OutputTile tile, int first, Formula::Inputs* inputs) {
#pragma unroll
  for (int slot = first; slot < first + kSlotsAtOnce && slot < Accumulator::slots; ++slot) {
    inputs[slot - first] = Formula::read(Site(p, tile, slot, ByPairs));
  }
}

// Leaves what is to be stored in `sums[0]`. Every operand is read before anything is stored.
TJ_DEVICE void apply_formula(const Params& p, OutputTile tile, Sums& sums) {
  const Formula formula(p, tile);
#pragma unroll
  for (int first = 0; first < Accumulator::slots; first += kSlotsAtOnce) {
    if (is_outside(p, tile, first)) continue;
    Formula::Inputs inputs[kSlotsAtOnce];
    if (kReadsMatrices && Accumulator::run_across > 1 && p.matrices_take_pairs) {
      read_inputs<true>(p, tile, first, inputs);
    } else {
      read_inputs<false>(p, tile, first, inputs);
    }
#pragma unroll
    for (int slot = first; slot < first + kSlotsAtOnce && slot < Accumulator::slots; ++slot) {
      sums[0][slot] = formula(sums[0][slot], sums[kMatrices - 1][slot], inputs[slot - first]);
    }
  }
}
