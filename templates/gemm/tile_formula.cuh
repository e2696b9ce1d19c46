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

// A tile's epilogue. Construct it after the wait. If a thread has only a few inputs, they are read
// then, so that a main loop which comes next hides their latency.
class TileFormula {
 public:
  TJ_DEVICE TileFormula(const Params& p, OutputTile tile) : p_(p), tile_(tile) {
    if constexpr (kReadsEarly) read_inputs<false>(p, tile, 0, early_);
  }

  // Leaves what is to be stored in `sums[0]`. Every operand is read before anything is stored.
  TJ_DEVICE void apply(Sums& sums) const {
    const Formula formula(p_, tile_);
#pragma unroll
    for (int first = 0; first < Accumulator::slots; first += kSlotsAtOnce) {
      if (is_outside(p_, tile_, first)) continue;
      Formula::Inputs late[kSlotsAtOnce];
      if constexpr (!kReadsEarly) read(first, late);
      const Formula::Inputs* inputs = kReadsEarly ? early_ : late;
#pragma unroll
      for (int slot = first; slot < first + kSlotsAtOnce && slot < Accumulator::slots; ++slot) {
        sums[0][slot] = formula(sums[0][slot], sums[kMatrices - 1][slot], inputs[slot - first]);
      }
    }
  }

 private:
  static constexpr bool kReadsEarly =
      Accumulator::slots <= 8 && Accumulator::slots * sizeof(Formula::Inputs) <= 64;

  TJ_DEVICE void read(int first, Formula::Inputs* inputs) const {
    if (kReadsMatrices && Accumulator::run_across > 1 && p_.matrices_take_pairs) {
      read_inputs<true>(p_, tile_, first, inputs);
    } else {
      read_inputs<false>(p_, tile_, first, inputs);
    }
  }

  const Params& p_;
  OutputTile tile_;
  Formula::Inputs early_[kReadsEarly ? Accumulator::slots : 1];
};
