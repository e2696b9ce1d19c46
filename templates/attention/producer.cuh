#pragma once

// One warpgroup gathers the rows of each tile, wherever their pages are. A key that no query of the
// tile sees is not read, and becomes zeros.
//
// Generated above: T, Cached, kHeadSize and one of the files of products.

#include "attention/rings.cuh"
#include "heads/heads.cuh"
#include "number/pairs.cuh"
#include "ptx/overlap.cuh"
#include "ptx/shared.cuh"
#include "tile/run.cuh"

// Eight lanes move 64 columns of a row, so the warpgroup moves 16 rows at a time. Each of a warp's
// rows is looked up by only one of its lanes, and this is that lane's.
TJ_DEVICE int row_to_look_up() {
  return threadIdx.x % kGroupThreads / 32 * 4 + lane_index() % 4 + lane_index() / 4 * 16;
}

// Calls `move(step, to, from, is_there)` for each run of 8 elements that this thread moves.
template <class Tile, class From, class Move>
TJ_DEVICE void for_each_run(u32 tile, const From* looked_up, Move move) {
  const u32 thread = threadIdx.x % kGroupThreads;
  const u32 first = tile + Tile::offset(thread / 8, thread % 8 * 8);
#pragma unroll
  for (int i = 0; i < Tile::rows / 16; ++i) {
    const u64 address = from_lane(reinterpret_cast<u64>(looked_up), 4 * i + lane_index() / 8);
    const auto* row = reinterpret_cast<const From*>(address);  // NOLINT(performance-no-int-to-ptr)
#pragma unroll
    for (int strip = 0; strip < kHeadSize / 64; ++strip) {
      move(i * (kHeadSize / 64) + strip, first + Tile::offset(16 * i, 64 * strip),
           row + thread % 8 * 8 + 64 * strip, row != nullptr);
    }
  }
}

// The two e4m3 numbers in one half of a word. T holds them exactly.
TJ_DEVICE u32 widened_pair(u32 word, int half) {
  const u32 pair = f16_pair_of_e4m3(word, half);
  if constexpr (is_same<T, f16>) return pair;
  return pack<T>(Pairs{true}.value_of(pair, 0), Pairs{true}.value_of(pair, 1));
}

// Fills the ring's next tile. A null row becomes zeros.
template <class Tile, class From>
TJ_DEVICE void fill(const Ring<Tile>& ring, const From* looked_up) {
  if constexpr (is_same<From, T>) {
    ring.wait_until_empty();
    for_each_run<Tile>(ring.tile(), looked_up, [](int, u32 to, const T* from, bool is_there) {
      copy_or_clear_async(to, from, is_there);
    });
    ring.full().arrive_after_copies();
  } else {
    Words<8> runs[Tile::rows * kHeadSize / 8 / kGroupThreads] = {};
    for_each_run<Tile>(0, looked_up, [&](int step, u32, const From* from, bool is_there) {
      if (is_there) runs[step] = *reinterpret_cast<const Words<8>*>(from);
    });
    ring.wait_until_empty();
    for_each_run<Tile>(ring.tile(), looked_up, [&](int step, u32 to, const From*, bool) {
      const auto [low, high] = runs[step].words;
      store_shared(to, {widened_pair(low, 0), widened_pair(low, 1), widened_pair(high, 0),
                        widened_pair(high, 1)});
    });
    publish_stores();
    ring.full().arrive();
  }
}

// Where the key that a lane looks up is stored.
struct Slot {
  int page;
  int index;

  template <bool IsEarly>
  static TJ_DEVICE Slot of(const AttentionParams& p, const Item& item, int span) {
    const Sequence& sequence = item.placed.sequence;
    const int key = span * kSpan + row_to_look_up();
    if (span >= item.end_span || row_to_look_up() >= kSpan || !item.keys.has(key)) return {-1, 0};
    const u32 at = sequence.padding + key;
    if (p.page_table == nullptr) return {sequence.index, int(at)};
    const int* table = p.page_table + sequence.index * p.table_pitch;
    return {read_entry<IsEarly>(table + at / p.page_size), int(at % p.page_size)};
  }

  // Null if its page is out of range.
  TJ_DEVICE const Cached* in(const AttentionParams& p, const CachedHeads& cache, int head) const {
    return u32(page) < u32(p.pages) ? head_of<const Cached>(cache, page, index, head) : nullptr;
  }

  TJ_DEVICE void prefetch(const AttentionParams& p, int head) const {
    if (u32(page) >= u32(p.pages)) return;
#pragma unroll
    for (int column = 0; column < kHeadSize; column += 128 / sizeof(Cached)) {
      prefetch_into_l2(in(p, p.keys, head) + column);
      prefetch_into_l2(in(p, p.values, head) + column);
    }
  }
};

// Guesses the block's first span from tables that may not have been written yet, and has L2 fetch
// it. A whole warpgroup calls this.
TJ_DEVICE void prefetch_first_span(const AttentionParams& p) {
  Schedule<true>(p).for_each_item(blockIdx.x, [&](const Item& item) {
    Slot::of<true>(p, item, item.first_span).prefetch(p, item.kv_head);
    return false;
  });
}

class Producer {
 public:
  TJ_DEVICE explicit Producer(const AttentionParams& p) : p_(p) {}

  TJ_DEVICE void run() {
    Schedule<false>(p_).for_each_item(blockIdx.x, [&](const Item& item) {
      produce(item);
      return true;
    });
    queries_.wait_until_empty();
    queries_.full().arrive();
    announce({});
    commit_copies();
    wait_for_copies<0>();
  }

 private:
  TJ_DEVICE void announce(const Item& item) {
    if (threadIdx.x % kGroupThreads == 0) {
      queries_.item() = item;
      queries_.full().arrive();
    }
    queries_.advance();
  }

  TJ_DEVICE const T* query_to_load(const Item& item) const {
    const Sequence& sequence = item.placed.sequence;
    const int row = item.first_row + row_to_look_up();
    if (row >= sequence.rows(p_)) return nullptr;
    const RowName name(p_, item.kv_head, row);
    return head_of<const T>(p_.q, sequence.first_token + name.query, name.head);
  }

  // Each page is looked up a span ahead, since a load returns only after the copies before it.
  TJ_DEVICE void produce(const Item& item) {
    Slot next = Slot::of<false>(p_, item, item.first_span);
    fill(queries_, query_to_load(item));
    announce(item);
#pragma unroll 1
    for (int span = item.first_span; span < item.end_span; ++span) {
      const Slot slot = next;
      next = Slot::of<false>(p_, item, span + 1);
      fill(spans_, slot.in(p_, p_.keys, item.kv_head));
      spans_.advance();
      // Registers hold only one tile of e4m3, which is too little to keep memory busy.
      if constexpr (is_fp8<Cached>) next.prefetch(p_, item.kv_head);
      fill(spans_, slot.in(p_, p_.values, item.kv_head));
      spans_.advance();
    }
  }

  const AttentionParams& p_;
  Ring<TileQ> queries_;
  Ring<TileK> spans_;
};
