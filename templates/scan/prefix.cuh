#pragma once

// Combining values across lanes and across tiles, always in the same order, and with no need for
// an identity or for the operator to commute.
//
// Generated above: the accumulator type T, and combine.

#include "ptx/base.cuh"
#include "scan/params.cuh"

// The result of combining a sequence of values. `exists` is false if the sequence is empty.
struct Prefix {
  T value;
  bool exists;

  TJ_DEVICE T before(T next) const { return exists ? combine(value, next) : next; }
  TJ_DEVICE Prefix then(Prefix next) const {
    return next.exists ? Prefix{before(next.value), true} : *this;
  }
};

constexpr int kWordsOfT = (sizeof(T) + 3) / 4;

template <class Move>
TJ_DEVICE T move_by_words(T value, Move move) {
  u32 words[kWordsOfT] = {};
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (int i = 0; i < kWordsOfT; ++i) words[i] = move(i, words[i]);
  memcpy(&value, words, sizeof(T));
  return value;
}

TJ_DEVICE T from_lane(T value, u32 lane) {
  return move_by_words(value, [=](int /*i*/, u32 word) { return __shfl_sync(~0U, word, lane); });
}

// An inclusive scan over the first `Lanes` lanes.
template <u32 Lanes = 32>
TJ_DEVICE T scan_warp(T value) {
#pragma unroll
  for (u32 distance = 1; distance < Lanes; distance *= 2) {
    const T left = from_lane(value, lane_index() - distance);
    if (lane_index() >= distance) value = combine(left, value);
  }
  return value;
}

// The values of the first `count` lanes, combined.
template <u32 Lanes = 32>
TJ_DEVICE Prefix combine_lanes(T value, u32 count) {
  return {from_lane(scan_warp<Lanes>(value), count - 1), count > 0};
}

// A radix-32 tree over the totals of one row's tiles. A tile's prefix is found by combining, at
// each level, the left siblings of its ancestor. That fixes the order of a floating-point sum,
// which a decoupled look-back does not, because it stops at whichever tile has finished first. Each
// 32 bits of a node are stored in one 64-bit word together with a ready flag, so no fence is
// needed.
class TileTree {
 public:
  TJ_DEVICE TileTree(const ScanParams& p, u32 row, u32 tile)
      : p_(p),
        nodes_(p.state + 1 + u64{row} * p.level_starts[kScanLevels] * kWordsOfT),
        tile_(tile) {}

  // Reads a set of 32 sibling nodes, one in each lane, leaving out those that do not come before
  // this tile. A whole warp calls it. It waits only for tiles with earlier tickets.
  TJ_DEVICE T read_family(int level, u32 family) const {
    const u32 index = 32 * family + lane_index();
    if (index >= tile_ >> 5 * level) return {};
    const volatile u64* words = node(level, index);
    return move_by_words(T{}, [&](int i, u32 /*word*/) {
      u64 flagged = words[i];
      while (flagged < kReady) flagged = words[i];
      return static_cast<u32>(flagged);
    });
  }

  TJ_DEVICE Prefix left_siblings(int level) const {
    const u32 ancestor = tile_ >> 5 * level;
    return combine_lanes(read_family(level, ancestor / 32), ancestor % 32);
  }

  // Publishes the tile's total, and the total of every node of which this is the last tile. A whole
  // warp calls it.
  TJ_DEVICE void publish(T total) const {
    const int levels = p_.tiles_per_row <= kFewScanTiles ? 1 : kScanLevels;
    for (int level = 0;; ++level) {
      volatile u64* words = node(level, tile_ >> 5 * level);
      if (lane_index() == 0)
        move_by_words(total, [&](int i, u32 word) {
          words[i] = kReady | word;
          return word;
        });
      if ((tile_ >> 5 * level) % 32 != 31 || level + 1 == levels) return;
      total = left_siblings(level).before(total);
    }
  }

 private:
  static constexpr u64 kReady = u64{1} << 32;

  TJ_DEVICE volatile u64* node(int level, u32 index) const {
    return nodes_ + (p_.level_starts[level] + index) * kWordsOfT;
  }

  const ScanParams& p_;
  u64* nodes_;
  u32 tile_;
};
