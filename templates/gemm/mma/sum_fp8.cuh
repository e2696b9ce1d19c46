#pragma once

// The tensor cores keep too few bits of a long sum of FP8 products, so they sum only one block of K
// at a time. Each such partial sum is then scaled, and added to the total in f32.
//
// Generated above: kHasBlockScales. A tile then lies within one block of the weights' rows.

#include "gemm/mma/fragments.cuh"

class Summing {
 public:
  TJ_DEVICE Summing(const Params& p, OutputTile tile) : p_(p), tile_(tile) {}

  TJ_DEVICE void begin_step(int step) {
    first_block_ = step * kBlocks;
    if (kHasBlockScales) read_scales();
  }

  TJ_DEVICE void add(Sums& sums, const Fragments& fragments, int slice) {
    const int block = slice / kSlicesInBlock;
    if (slice % kSlicesInBlock == 0) clear(partial_);
    fragments.add_products_to(partial_);
    if (slice % kSlicesInBlock != kSlicesInBlock - 1) return;
    // A block of nothing but padding could change the sign of a zero, and only in some tiles.
    if (block > 0 && (first_block_ + block) * kScaleBlock >= p_.k) return;
#pragma unroll
    for (int i = 0; i < kMatrices * Accumulator::slots; ++i) {
      const int matrix = i / Accumulator::slots;
      const int slot = i % Accumulator::slots;
      const f32 scale =
          kHasBlockScales ? __fmul_rn(a_scales_[block][slot], b_scales_[block][matrix]) : 1;
      sums[matrix][slot] = fmaf(partial_[matrix][slot], scale, sums[matrix][slot]);
    }
  }

 private:
  static constexpr int kBlocks = kTileK / kScaleBlock;
  static constexpr int kSlicesInBlock = kScaleBlock / kSliceColumns;

  // Reads the step's scales, which arrive while its first products are computed. The compiler
  // merges the loads of slots that are in the same row.
  TJ_DEVICE void read_scales() {
#pragma unroll
    for (int i = 0; i < kBlocks; ++i) {
      const int block = min(first_block_ + i, (p_.k - 1) / kScaleBlock);
#pragma unroll
      for (int slot = 0; slot < Accumulator::slots; ++slot) {
        const int row = tile_.m + Accumulator::row(threadIdx.x, 0) + Accumulator::row(0, slot);
        a_scales_[i][slot] = *entry_of<f32>(p_.a_scales, tile_.batch, min(row, p_.m - 1), block);
      }
#pragma unroll
      for (int j = 0; j < kMatrices; ++j)
        b_scales_[i][j] = *entry_of<f32>(p_.b_scales[j], tile_.group, tile_.n / kScaleBlock, block);
    }
  }

  const Params& p_;
  OutputTile tile_;
  int first_block_ = 0;
  Sums partial_ = {};
  f32 a_scales_[kBlocks][Accumulator::slots] = {};
  f32 b_scales_[kBlocks][kMatrices] = {};
};
