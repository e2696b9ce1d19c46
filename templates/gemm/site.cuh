#pragma once

#include "gemm/output_tile.cuh"
#include "tile/run.cuh"

// Reading a scalar operand takes a branch, so it is done once for a whole tile.
template <class T>
TJ_DEVICE f32 scalar_of(const GemmTable& table, OutputTile tile) {
  return table.data == nullptr ? table.number : convert<f32>(*entry_of<T>(table, tile.group));
}

// Reads the epilogue's operands for one slot of the accumulator. A slot beyond the edge reads those
// at the edge, so that no load needs a branch, and the compiler shares loads between slots.
class Site {
 public:
  // With `by_pairs`, two slots that lie side by side take a matrix's elements in one load.
  TJ_DEVICE Site(const Params& p, OutputTile tile, int slot, bool by_pairs)
      : p_(p), tile_(tile), half_(by_pairs ? slot % 2 : 0), by_pairs_(by_pairs) {
    const int row = Accumulator::row(threadIdx.x, 0) + Accumulator::row(0, slot);
    const int column = Accumulator::column(threadIdx.x, 0) + Accumulator::column(0, slot - half_);
    row_ = min(tile.m + row, p.m - 1);
    column_ = min(tile.n + column, p.n - (by_pairs ? 2 : 1));
  }

  // What the product with one matrix of FP8 weights is multiplied by.
  TJ_DEVICE f32 tensor_scale(int matrix) const {
    return __fmul_rn(*entry_of<f32>(p_.a_scales, tile_.batch),
                     *entry_of<f32>(p_.b_scales[matrix], tile_.group));
  }

  TJ_DEVICE f32 row_scale(int matrix) const {
    return __fmul_rn(*entry_of<f32>(p_.a_scales, tile_.batch, row_),
                     *entry_of<f32>(p_.b_scales[matrix], tile_.group, column_ + half_));
  }

  template <class T>
  TJ_DEVICE T row(int operand) const {
    return *entry_of<T>(p_.operands[operand], tile_.group, column_ + half_);
  }

  template <class T>
  TJ_DEVICE T column(int operand) const {
    return *entry_of<T>(p_.operands[operand], tile_.batch, row_);
  }

  template <class T>
  TJ_DEVICE T matrix(int operand) const {
    const T* first = entry_of<T>(p_.operands[operand], tile_.batch, row_) + column_;
    if (!by_pairs_) return *first;
    const Run<T, 2> pair = *reinterpret_cast<const Run<T, 2>*>(first);
    return bit_cast<Elements<T, 2>>(pair).at[half_];
  }

 private:
  const Params& p_;
  OutputTile tile_;
  int half_;
  bool by_pairs_;
  int row_;
  int column_;
};
