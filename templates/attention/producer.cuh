#pragma once

// One warpgroup gathers the rows of each tile, wherever their pages are. A key that no query of the
// tile sees is not read, and becomes zeros.
//
// Generated above: T, Cached, kHeadSize and one of the files of products.

#include "attention/rows.cuh"
#include "heads/heads.cuh"
#include "ptx/l2_policy.cuh"
#include "ptx/overlap.cuh"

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
    const u64 policy = l2_policy(/*read_once=*/item.placed.sequence.tiles(p_) == 1);
    Slot next = Slot::of<false>(p_, item, item.first_span);
    queries_.wait_until_empty();
    start_rows<TileQ>(queries_.tile(), query_to_load(item), policy);
    queries_.full().arrive_after_copies();
    announce(item);
#pragma unroll 1
    for (int span = item.first_span; span < item.end_span; ++span) {
      const Slot slot = next;
      next = Slot::of<false>(p_, item, span + 1);
      fill_next(slot.in(p_, p_.keys, item.kv_head), policy);
      fill_next(slot.in(p_, p_.values, item.kv_head), policy);
    }
#pragma unroll 1
    while (is_fp8<Cached> && narrow_tiles_ > 0) widen_oldest<0>();
  }

  TJ_DEVICE void fill_next(const Cached* looked_up, u64 policy) {
    // Consumers may need two tiles after the oldest before they give that one back.
    constexpr int kMostNarrow = TileK::copies > 3 ? TileK::copies - 3 : 0;
    spans_.wait_until_empty();
    start_rows<TileK>(spans_.tile(), looked_up, policy);
    if constexpr (is_fp8<Cached>) {
      commit_copies();
      if (++narrow_tiles_ > kMostNarrow) widen_oldest<kMostNarrow>();
    } else {
      spans_.full().arrive_after_copies();
    }
    spans_.advance();
  }

  // The copies of `Later` other tiles may stay in flight.
  template <int Later>
  TJ_DEVICE void widen_oldest() {
    wait_for_copies<Later>();
    widen_rows<TileK>(oldest_narrow_.tile());
    publish_stores();
    oldest_narrow_.full().arrive();
    oldest_narrow_.advance();
    --narrow_tiles_;
  }

  const AttentionParams& p_;
  Ring<TileQ> queries_;
  Ring<TileK> spans_;

  // The tiles that are still in e4m3.
  Ring<TileK> oldest_narrow_;
  int narrow_tiles_ = 0;
};
