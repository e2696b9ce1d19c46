#pragma once

// A slice is the 32 bytes of K that one mma.sync takes.
//
// Generated above: TileA, TileB and Stage; kSwapped; and LinesA and LinesB, the addresses for
// ldmatrix, whose columns count 16 bits.

#include "gemm/output_tile.cuh"
#include "ptx/mma.cuh"
#include "tile/swizzle.cuh"

constexpr int kSliceColumns = 32 / sizeof(TileA::Element);
constexpr int kSlices = kTileK / kSliceColumns;

// A warp's part of one slice of a stage.
class Fragments {
 public:
  TJ_DEVICE void load(u32 stage, int slice) {
    load<TileA, LinesA>(a_, stage, slice);
#pragma unroll
    for (int i = 0; i < kMatrices; ++i) load<TileB, LinesB>(b_[i], stage + Stage::b(i), slice);
  }

  TJ_DEVICE void add_products_to(Sums& sums) const {
    using A = TileA::Element;
    using B = TileB::Element;
    constexpr int kAcross = (kSwapped ? kRegistersOfA : kRegistersOfB) / 2;
#pragma unroll
    for (int i = 0; i < kMatrices * Accumulator::slots / 4; ++i) {
      const int matrix = i % kMatrices;
      const int down = i / kMatrices / kAcross;
      const int across = i / kMatrices % kAcross;
      f32* four = sums[matrix] + 4 * (i / kMatrices);
      if constexpr (kSwapped) {
        mma<B, A>(four, b_[matrix] + 4 * down, a_ + 2 * across);
      } else {
        mma<A, B>(four, a_ + 4 * down, b_[matrix] + 2 * across);
      }
    }
  }

 private:
  static constexpr int kRegistersOfA = kTileM == 8 ? 2 : 4 * LinesA::slots;
  static constexpr int kRegistersOfB = 4 * LinesB::slots;

  template <class Tile, class Lines, int Registers>
  static TJ_DEVICE void load(u32 (&registers)[Registers], u32 tile, int slice) {
    constexpr int kWidth = kSliceColumns / 16;
    const u32 first =
        Tile::offset(Lines::row(threadIdx.x, 0), kWidth * Lines::column(threadIdx.x, 0));
#pragma unroll
    for (int i = 0; i < Lines::slots; ++i) {
      const int column = slice * kSliceColumns + kWidth * Lines::column(0, i);
      const u32 line = tile + moved_by<Tile>(first, Lines::row(0, i), column);
      if constexpr (Registers == 2) {
        ldmatrix_pair(registers, line);
      } else {
        ldmatrix<Tile::row_major>(registers + 4 * i, line);
      }
    }
  }

  u32 a_[kRegistersOfA];
  u32 b_[kMatrices][kRegistersOfB];
};
