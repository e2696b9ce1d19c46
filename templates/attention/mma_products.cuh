#pragma once

// Attention's two products with mma.sync. They have ended by the time that a warp has started them.
//
// Generated above: TileQ and TileK.

#include "attention/softmax.cuh"
#include "ptx/mma.cuh"
#include "tile/swizzle.cuh"

// The rows of a tile that are multiplied together, or else not at all.
constexpr int kTeamRows = 16;

using Chunk = f32[kHeadSize == 128 ? 16 : 32];

// Loads 16 rows and 16 columns of a tile, as four matrices that go down and then across.
template <class Tile, bool IsTransposed = false>
TJ_DEVICE void load_square(u32 (&words)[4], u32 tile, int row, int column) {
  const u32 first = tile + Tile::offset(lane_index() % 16, lane_index() / 16 * 8);
  ldmatrix<!IsTransposed>(words, moved_by<Tile>(first, row, column));
}

// On Blackwell there is no register to spare for a team's number. So it is found in two ways, which
// ptxas repeats instead of keeping.
TJ_DEVICE u32 team_index() { return threadIdx.x / 32; }

TJ_DEVICE void start_scores(Scores& scores, u32 queries, u32 keys, u32 /*team*/) {
#pragma unroll
  for (f32& score : scores) score = 0;
  const u32 team = warp_index();
#pragma unroll 2
  for (int column = 0; column < kHeadSize; column += 16) {
    u32 q[4];
    load_square<TileQ>(q, queries + TileQ::offset(kTeamRows, 0) * team, 0, column);
#pragma unroll
    for (int key = 0; key < kSpan; key += 16) {
      u32 k[4];
      load_square<TileK>(k, keys, key, column);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const u32 eight_keys[2] = {k[half], k[half + 2]};
        mma<T>(scores + key / 2 + 4 * half, q, eight_keys);
      }
    }
  }
}

template <int Slots>
TJ_DEVICE void start_chunk(f32 (&sums)[Slots], const Weights& weights, u32 values,
                           int first_column) {
#pragma unroll
  for (f32& sum : sums) sum = 0;
#pragma unroll
  for (int key = 0; key < kSpan; key += 16) {
#pragma unroll
    for (int slot = 0; slot < Slots; slot += 8) {
      u32 v[4];
      load_square<TileK, true>(v, values, key, first_column + 2 * slot);
      mma<T>(sums + slot, weights + key / 4, v);
      mma<T>(sums + slot + 4, weights + key / 4, v + 2);
    }
  }
}

template <int Later, int Slots>
TJ_DEVICE void finish_product(f32 (& /*accumulator*/)[Slots]) {}

// None of these is needed.
TJ_DEVICE void pin(Scores& /*scores*/) {}
TJ_DEVICE void publish_stores() {}
TJ_DEVICE void take_consumers_registers() {}
TJ_DEVICE void keep_producers_registers() {}
