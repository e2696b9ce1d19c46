#pragma once

// Which block does what. Lengths are known only on the device, so every warp that needs the
// schedule works it out, with a lane for each of 32 sequences at a time. It has no effect on bits.
//
// A prompt has several tiles for each head of the cache. Those are dealt out, the longest first.
// A sequence that is decoding has only one. The spans of all those stand in one line, of which each
// block takes an equal share. A short tile goes whole to the block whose share it starts in. A long
// one is split: each block writes a partial for each of its spans, and a second kernel merges them.

#include "attention/sequence.cuh"
#include "ptx/warp.cuh"

// A sequence, and its place in the schedule.
struct Placed {
  Sequence sequence;
  u32 first;          // Its first place in the line, or a prompt's first tile among all prompts'.
  int first_partial;  // Negative unless it is split.

  TJ_DEVICE bool is_split() const { return first_partial >= 0; }

  // Where the partials of one of its rows start.
  TJ_DEVICE int partials_of(const AttentionParams& p, int kv_head, int row) const {
    return first_partial + (kv_head * sequence.rows(p) + row) * sequence.seen(p).spans();
  }
};

// Some consecutive spans of one tile.
struct Item {
  Placed placed;
  int kv_head;
  int first_row;
  KeyRange keys;  // All that the tile sees.
  int first_span;
  int end_span;

  TJ_DEVICE bool is_empty() const { return first_span == end_span; }
};

template <bool IsEarly>
class Schedule {
 public:
  TJ_DEVICE explicit Schedule(const AttentionParams& p)
      : p_(p), first_32_(Sequence::read<IsEarly>(p, lane_index())) {
    u32 spans = 0;
    u32 count = 0;
    u32 longest = 0;
    const auto note = [&](const Sequence& sequence) {
      if (sequence.tiles(p) != 1) return;
      const u32 its_spans = sequence.seen(p).spans();
      spans += its_spans;
      count += 1;
      longest = max(longest, its_spans);
    };
    note(first_32_);
#pragma unroll 4
    for (int first = 32; first < p.sequences; first += 32)
      note(Sequence::read<IsEarly>(p, first + lane_index()));

    share_ = (__reduce_add_sync(~0U, spans) * p.kv_heads + p.blocks - 1) / u32(p.blocks);
    // One SM can read about twice its share of what memory delivers.
    if (__reduce_add_sync(~0U, count) * p.kv_heads <= p.blocks &&
        __reduce_max_sync(~0U, longest) <= 2 * share_ + 2)
      share_ = 0;
  }

  // Calls `visit` with each of a block's items, until it returns false.
  template <class Visit>
  TJ_DEVICE void for_each_item(u32 block, Visit visit) const {
    const u32 from = block * max(share_, 1U);
    const u32 to = from + max(share_, 1U);
    const auto concerns_block = [&](const Placed& it) {
      const int tiles = it.sequence.tiles(p_);
      return tiles > 1 || (tiles == 1 && it.first < to &&
                           it.first + places_of(it.sequence) * p_.kv_heads > from);
    };
    u32 round = 0;
    for_each_sequence(concerns_block, [&](const Placed& it) {
      u32 place = max(from, it.first) - it.first;
      while (true) {
        const Item item =
            it.sequence.tiles(p_) > 1 ? dealt(it, block, round) : in_line(it, place, to - it.first);
        if (item.is_empty()) return true;
        if (!visit(item)) return false;
      }
    });
  }

  template <class Visit>
  TJ_DEVICE void for_each_split(Visit visit) const {
    if (share_ == 0) return;
    for_each_sequence([](const Placed& it) { return it.is_split(); },
                      [&](const Placed& it) {
                        visit(it);
                        return true;
                      });
  }

 private:
  // The places in the line that each of its tiles takes.
  TJ_DEVICE u32 places_of(const Sequence& sequence) const {
    return share_ == 0 ? 1 : sequence.seen(p_).spans();
  }

  // None unless it is worth splitting. With many rows, partials are as large as the keys and
  // values.
  TJ_DEVICE u32 partials_wanted_by(const Sequence& sequence) const {
    const u32 places = places_of(sequence);
    const u32 allowed = sequence.rows(p_) <= kTileRows / 4 ? share_ / 4 : 2 * share_;
    if (sequence.tiles(p_) != 1 || places <= allowed + kUnsplitSpans) return 0;
    return min(u64{places} * p_.kv_heads * sequence.rows(p_), u64(p_.most_partials) + 1);
  }

  // Gives each lane its amount from a running total, and returns where that starts.
  static TJ_DEVICE u32 allot(u32& total, u32 amount) {
    const u32 end = total + sum_up_to_lane(amount);
    total = __shfl_sync(~0U, end, 31);
    return end - amount;
  }

  template <class Filter, class Visit>
  TJ_DEVICE void for_each_sequence(Filter is_wanted, Visit visit) const {
    u32 line = 0;
    u32 tiles = 0;
    u32 partials = 0;
    for (int first = 0; first < p_.sequences; first += 32) {
      const Sequence mine =
          first == 0 ? first_32_ : Sequence::read<IsEarly>(p_, first + lane_index());
      const int count = mine.tiles(p_);
      const u32 wanted = partials_wanted_by(mine);
      const u32 first_place = allot(line, count == 1 ? places_of(mine) * p_.kv_heads : 0);
      const u32 first_tile = allot(tiles, count > 1 ? count * p_.kv_heads : 0);
      const u32 first_partial = allot(partials, wanted);
      partials = min(partials, u32(p_.most_partials));
      const bool is_split = wanted > 0 && first_partial + wanted <= p_.most_partials;
      const Placed placed = {mine, count > 1 ? first_tile : first_place,
                             is_split ? int(first_partial) : -1};
      for (u32 left = __ballot_sync(~0U, is_wanted(placed)); left != 0; left &= left - 1) {
        if (!visit(from_lane(placed, __ffs(left) - 1))) return;
      }
    }
  }

  // The block's tile in this round, if it is of this prompt. Every other round goes backwards.
  TJ_DEVICE Item dealt(const Placed& it, u32 block, u32& round) const {
    const Sequence& sequence = it.sequence;
    const u32 number =
        round * p_.blocks + (round % 2 == 0 ? block : p_.blocks - 1 - block) - it.first;
    if (number >= sequence.tiles(p_) * p_.kv_heads) return {};
    ++round;
    const u32 first_row = (sequence.tiles(p_) - 1 - number / p_.kv_heads) * kTileRows;
    const u32 last_row = min(first_row + kTileRows, u32(sequence.rows(p_))) - 1;
    const KeyRange keys = sequence.seen_by(p_, first_row / p_.group, last_row / p_.group);
    return {it,   int(number % p_.kv_heads), int(first_row),
            keys, keys.first_span(),         keys.first_span() + keys.spans()};
  }

  // The next item between two of the sequence's own places. It moves `place` past that item.
  TJ_DEVICE Item in_line(const Placed& it, u32& place, u32 end) const {
    const u32 each = places_of(it.sequence);
    const u32 head = (place + (it.is_split() ? 0 : each - 1)) / each;
    const u32 start = head * each;
    if (head >= p_.kv_heads || max(place, start) >= end) return {};
    const KeyRange keys = it.sequence.seen(p_);
    const int first = it.is_split() ? place - start : 0;
    const int last = it.is_split() ? min(each, end - start) : keys.spans();
    place = start + each;
    return {it, int(head), 0, keys, keys.first_span() + first, keys.first_span() + last};
  }

  const AttentionParams& p_;
  Sequence first_32_;

  // The places in the line that each block takes. Zero if each tile can have a block to itself.
  u32 share_;
};
