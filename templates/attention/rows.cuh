#pragma once

// How the producer warpgroup moves rows into a tile. Eight lanes move 128 bytes of a row, so the
// warpgroup moves 16 rows at a time.
//
// Generated above: T and kHeadSize.

#include "attention/rings.cuh"
#include "number/pairs.cuh"
#include "ptx/shared.cuh"
#include "tile/run.cuh"
#include "tile/swizzle.cuh"

// Each of a warp's rows is looked up by only one of its lanes, and this is that lane's.
TJ_DEVICE int row_to_look_up() {
  return threadIdx.x % kGroupThreads / 32 * 4 + lane_index() % 4 + lane_index() / 4 * 16;
}

// Of a column in the first of this thread's rows.
template <class Tile>
TJ_DEVICE u32 place_of(u32 column) {
  return Tile::offset(threadIdx.x % kGroupThreads / 8, column);
}

// The strips of 128 bytes that a row takes as it is stored.
template <class From>
constexpr int kStrips = (kHeadSize * sizeof(From) + 127) / 128;

// Only e4m3 heads of 64 are too short for eight lanes.
template <class From>
TJ_DEVICE bool has_a_run() {
  return lane_index() % 8 * 16 < kHeadSize * sizeof(From);
}

// A null row becomes zeros. A row in e4m3 fills half of its place, and `widen_rows` must follow.
template <class Tile, class From>
TJ_DEVICE void start_rows(u32 tile, const From* looked_up, u64 policy) {
  const u32 first = tile + place_of<Tile>(lane_index() % 8 * 8);
#pragma unroll
  for (int i = 0; i < Tile::rows / 16; ++i) {
    const u64 address = from_lane(reinterpret_cast<u64>(looked_up), 4 * i + lane_index() / 8);
    const auto* row = reinterpret_cast<const char*>(address);  // NOLINT(performance-no-int-to-ptr)
    if (!has_a_run<From>()) continue;
#pragma unroll
    for (int strip = 0; strip < kStrips<From>; ++strip) {
      copy_or_clear_async(first + Tile::offset(16 * i, 64 * strip),
                          row + lane_index() % 8 * 16 + 128 * strip, row != nullptr, policy);
    }
  }
}

// The two e4m3 numbers in one half of a word. T holds them exactly.
TJ_DEVICE u32 widened_pair(u32 word, int half) {
  const u32 pair = f16_pair_of_e4m3(word, half);
  if constexpr (is_same<T, f16>) return pair;
  return pack<T>(Pairs{true}.value_of(pair, 0), Pairs{true}.value_of(pair, 1));
}

// Converts a tile in place, once this thread's copies have landed.
template <class Tile>
TJ_DEVICE void widen_rows(u32 tile) {
  constexpr int kNarrow = kStrips<e4m3>;
  constexpr int kRowsAtOnce = 2 / kNarrow;
  const u32 from = tile - dynamic_shared_memory() + place_of<Tile>(lane_index() % 8 * 8);
  const u32 to = tile + place_of<Tile>(lane_index() % 8 * 16);
#pragma unroll
  for (int row = 0; row < Tile::rows; row += 16 * kRowsAtOnce) {
    Words<16> runs[2];
#pragma unroll
    for (int i = 0; i < 2; ++i)
      runs[i] =
          *shared_pointer<Words<16>>(from + Tile::offset(row + i / kNarrow * 16, i % kNarrow * 64));
    __syncwarp();
    if (!has_a_run<e4m3>()) continue;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const u32* words = runs[i / 2].words + i % 2 * 2;
      store_shared(
          moved_by<Tile>(to, row + i / 2 / kNarrow * 16, i / 2 % kNarrow * 128 + i % 2 * 8),
          {widened_pair(words[0], 0), widened_pair(words[0], 1), widened_pair(words[1], 0),
           widened_pair(words[1], 1)});
    }
  }
}
