#pragma once

// One stable pass: a block orders its tile by digit in shared memory, and then writes the keys of
// each digit to the place in the output that the counts give. No block waits for another.
//
// L2 takes several times as long over a part of a 32-byte sector as over a whole one. So the
// ordered tile has gaps, which put each key as far into a run of kAlignment places as it will be in
// the output. Two warps then never write to one sector.
//
// Generated above: Key, Value, kHasValues and kAlignment; the distribution Items, in which each
// warp has consecutive keys, 32 to a slot.

#include "sort/digits.cuh"
#include "tile/tiles.cuh"

constexpr int kWarps = Items::threads / 32;

// How many keys have a given digit in the earlier tiles, and in the whole array.
struct Tally {
  i64 before = 0;
  i64 total = 0;
};

constexpr int kPlaces = Items::columns + kDigits * (kAlignment - 1);

// A digit's places in the ordered tile.
struct alignas(16) Places {
  i64 shift;  // From each of them to its place in the output.
  u32 first;
  u32 count;
};

struct SharedState {
  Value values[kHasValues ? kPlaces : 1];
  Places places[kDigits];
  Tally tallies[kDigits];
  Key keys[kPlaces];
  u16 counts[kWarps][kDigits];
};

// The mask of the lanes whose digit has the same value of this bit as this lane's. Written in C++,
// it compiles to twice as many instructions.
TJ_DEVICE u32 lanes_alike(u32 digit, int bit) {
  u32 alike;
  asm volatile(
      "{\n"
      "  .reg .pred is_set;\n"
      "  and.b32 %0, %1, %2;\n"
      "  setp.ne.u32 is_set, %0, 0;\n"
      "  vote.sync.ballot.b32 %0, is_set, 0xffffffff;\n"
      "  @!is_set not.b32 %0, %0;\n"
      "}"
      : "=r"(alike)
      : "r"(digit), "r"(1U << bit));
  return alike;
}

// The mask of the lanes that have the same digit as this lane. This is faster than `match.any`,
// which loops over the distinct values.
TJ_DEVICE u32 lanes_with(u32 digit) {
  u32 lanes = ~0U;
#pragma unroll
  for (int bit = 0; bit < kDigitBits; bit += 2) {
    asm("lop3.b32 %0, %0, %1, %2, 0x80;"  // The and of all three.
        : "+r"(lanes)
        : "r"(lanes_alike(digit, bit)), "r"(lanes_alike(digit, bit + 1)));
  }
  return lanes;
}

// Returns how many of the warp's earlier keys have this digit, and adds the 32 keys of the current
// slot to `counts`.
TJ_DEVICE u32 rank_in_warp(u16* counts, u32 digit) {
  const u32 peers = lanes_with(digit);
  const u32 rank = counts[digit] + __popc(peers << (31 - lane_index())) - 1;
  __syncwarp();
  if (peers >> lane_index() == 1) counts[digit] = rank + 1;
  __syncwarp();
  return rank;
}

TJ_DEVICE Tally tally_of(const SortParams& p, i64 tile) {
  Tally tally;
  if (p.tiles == 1) return tally;
  const i64* counts = p.counts + threadIdx.x;
  if (p.totals != nullptr) return {counts[tile * kDigits], p.totals[threadIdx.x]};
#pragma unroll 8
  for (int other = 0; other < p.tiles; ++other) {
    const i64 count = counts[other * kDigits];
    tally.before += other < tile ? count : 0;
    tally.total += count;
  }
  return tally;
}

// Thread d turns the warps' counts of digit d into their first places in the ordered tile.
TJ_DEVICE void place_digit(const SortParams& p, SharedState& shared, i64 tile, int keys) {
  const u32 digit = threadIdx.x;
  const Tally tally = shared.tallies[digit];
  u32 count = 0;
#pragma unroll
  for (int warp = 0; warp < kWarps; ++warp) count += shared.counts[warp][digit];
  // In the output, the other tiles' keys lie between those of this digit and the next.
  const u32 between =
      tally.total - tally.before - count + shared.tallies[(digit + 1) % kDigits].before;
  const u32 gap = p.tiles == 1 ? 0 : between % kAlignment;
  // Two prefix sums are computed as one, since a position within a tile fits in 16 bits.
  const i64 sums = sum_before(tally.total << 16 | (count + gap));
  u32 place = (sums & 0xffff) + u32(shared.tallies[0].before) % kAlignment;
  const i64 start = p.tiles == 1 ? place : sums >> 16;
  const u32 padding = digit == kDigits - 1 ? Items::columns - keys : 0;
  shared.places[digit] = {start + tally.before - place, place, count - padding};
#pragma unroll
  for (int warp = 0; warp < kWarps; ++warp) {
    const u32 of_warp = shared.counts[warp][digit];
    shared.counts[warp][digit] = place;
    place += of_warp;
  }
  if (p.starts == nullptr || tile > 0) return;
  if (digit <= p.largest) set_start(p, digit, start);
  if (digit == 0) set_start(p, p.largest + 1, p.length);
}

// With no values given, each key's index is its value.
TJ_DEVICE void place_values(SharedState& shared, const u32 (&places)[Items::slots], bool are_given,
                            const Window<const Value>& from, i64 first) {
  Registers<Items, Value> values;
  if (are_given) {
    load(values, from);
  } else {
#pragma unroll
    for (int slot = 0; slot < Items::slots; ++slot)
      values[slot] = Value(first + values.column(slot));
  }
#pragma unroll
  for (int slot = 0; slot < Items::slots; ++slot) shared.values[places[slot]] = values[slot];
}

TJ_DEVICE void write_out(const SortParams& p, const SharedState& shared) {
  const u32 end = shared.places[kDigits - 1].first + shared.places[kDigits - 1].count;
#pragma unroll
  for (u32 first = 0; first < kPlaces; first += Items::threads) {
    const u32 place = first + threadIdx.x;
    if (first >= Items::columns && place >= end) break;
    const Key key = shared.keys[place];
    // Whatever a gap holds, it is among no digit's places.
    const Places places = shared.places[digit_of(p, key)];
    if (place - places.first >= places.count) continue;
    const i64 to = places.shift + place;
    if (p.out_keys != nullptr) static_cast<Key*>(p.out_keys)[to] = key;
    if constexpr (kHasValues) static_cast<Value*>(p.out_values)[to] = shared.values[place];
  }
}

// A tile that is known to be whole needs no masks.
template <bool Whole>
TJ_DEVICE void scatter_tile(const SortParams& p, SharedState& shared, i64 tile) {
  const i64 first = tile * Items::columns;
  const int count = Whole ? Items::columns : min(p.length - first, i64{Items::columns});
  Registers<Items, Key> keys;
  load(keys, Window<const Key>{static_cast<const Key*>(p.keys) + first, 0, 1, count});
  // The values are only prefetched into L2 here. They are loaded once the keys no longer need their
  // registers.
  const Window<const Value> from = {static_cast<const Value*>(p.values) + first, 0, 1, count};
  if (const int line = threadIdx.x * 128 / sizeof(Value);
      kHasValues && p.values != nullptr && line < count) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(from.first + line));
  }
  if (threadIdx.x < kDigits) shared.tallies[threadIdx.x] = tally_of(p, tile);

  u16* counts = shared.counts[threadIdx.x / 32];
#pragma unroll
  for (u32 i = 0; i < kDigits / 64; ++i) reinterpret_cast<u32*>(counts)[32 * i + lane_index()] = 0;
  __syncwarp();

  // Each key's rank in its warp, with its digit in the upper 16 bits. Later, its rank in the tile.
  u32 ranks[Items::slots];
#pragma unroll
  for (int slot = 0; slot < Items::slots; ++slot) {
    // Slots past the end take the last digit, which puts them after every key.
    const u32 digit = Whole || keys.column(slot) < count ? digit_of(p, keys[slot]) : kDigits - 1;
    ranks[slot] = digit << 16 | rank_in_warp(counts, digit);

    // Without this, the compiler keeps the two halves in separate registers, and spills.
    asm volatile("" : "+r"(ranks[slot]));
  }
  __syncthreads();
  if (threadIdx.x < kDigits) place_digit(p, shared, tile, count);
  __syncthreads();

#pragma unroll
  for (int slot = 0; slot < Items::slots; ++slot) {
    ranks[slot] = counts[ranks[slot] >> 16] + (ranks[slot] & 0xffff);
    shared.keys[ranks[slot]] = keys[slot];
  }
  if constexpr (kHasValues) place_values(shared, ranks, p.values != nullptr, from, first);
  __syncthreads();

  write_out(p, shared);
}

TJ_DEVICE void scatter(const SortParams& p) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  // No barrier is needed between tiles: one inside `scatter_tile` already separates each store to
  // shared memory from the previous tile's reads of that place.
  for (i64 tile = blockIdx.x; tile < p.tiles; tile += gridDim.x) {
    if ((tile + 1) * Items::columns <= p.length) {
      scatter_tile<true>(p, *shared_pointer<SharedState>(0), tile);
    } else {
      scatter_tile<false>(p, *shared_pointer<SharedState>(0), tile);
    }
  }
}
