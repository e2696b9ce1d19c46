#pragma once

// What a consumer thread has of its two rows, over all the spans so far.
//
// Generated above: T and kHeadSize.

#include "attention/schedule.cuh"
#include "attention/softmax.cuh"
#include "tile/run.cuh"

// Word i of lane j becomes word j of lane i, in each group of four lanes.
TJ_DEVICE void transpose_among_four(u32 (&words)[4]) {
#pragma unroll
  for (int bit = 1; bit < 4; bit *= 2) {
    const bool is_high = (lane_index() & bit) != 0;
#pragma unroll
    for (int low = 0; low < 4; ++low) {
      if ((low & bit) != 0) continue;
      const u32 got = __shfl_xor_sync(~0U, is_high ? words[low] : words[low + bit], bit);
      words[low] = is_high ? got : words[low];
      words[low + bit] = is_high ? words[low + bit] : got;
    }
  }
}

class Totals {
 public:
  // A split sequence gets its sinks when it is merged.
  TJ_DEVICE Totals(const AttentionParams& p, const Item& item) {
    if (item.placed.is_split()) return;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const RowName name(p, item.kv_head, item.first_row + row_in_tile(half));
      logits_[half] = logits_at_first(p, name.head);
    }
  }

  // The span's sums must follow.
  TJ_DEVICE void add_logits(const Logits (&of_span)[2]) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      Logits& all = logits_[half];
      folds_[half] = Fold(all.most, of_span[half].most);
      all = {fmaxf(all.most, of_span[half].most), folds_[half](all.total, of_span[half].total)};
    }
  }

  template <int Slots>
  TJ_DEVICE void add_sums(const f32 (&of_span)[Slots], int chunk) {
#pragma unroll
    for (int slot = 0; slot < Slots; ++slot) {
      f32& sum = sums_[chunk * Slots + slot];
      sum = folds_[half_of(slot)](sum, of_span[slot]);
    }
  }

  // Writes the one span that it has as a partial, and starts again. The old sums stay, but will be
  // multiplied by zero: here if the next span has a visible key, and otherwise in the merge.
  TJ_DEVICE void hand_over(const AttentionParams& p, const Item& item, int span) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (row_in_tile(half) >= item.placed.sequence.rows(p)) continue;
      const int partial = item.placed.partials_of(p, item.kv_head, row_in_tile(half)) + span -
                          item.keys.first_span();
      if (lane_index() % 4 == 0) p.partial_logits[partial] = logits_[half];
      f32* to = p.partial_sums + i64{partial} * kHeadSize + Accumulator::column(threadIdx.x, 0);
#pragma unroll
      for (int i = 0; i < kHeadSize / 8; ++i)
        *reinterpret_cast<Run<f32, 2>*>(to + 8 * i) = pack_run<f32, 2>(sums_ + 4 * i + 2 * half);
    }
    logits_[0] = logits_[1] = {kNoLogit, 0};
  }

  // Four lanes exchange their pairs of columns, so that each stores 16 bytes at a time.
  TJ_DEVICE void store(const AttentionParams& p, const Item& item) const {
    const Sequence& sequence = item.placed.sequence;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = item.first_row + row_in_tile(half);
      const bool is_there = row < sequence.rows(p);
      const RowName name(p, item.kv_head, row);
      T* to = head_of<T>(p.out, sequence.first_token + name.query, name.head);
      const Finish finish(logits_[half].total, scale_of(p.values, item.kv_head));
#pragma unroll
      for (int column = 0; column < kHeadSize; column += 32) {
        Words<16> run;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const f32* pair = sums_ + column / 2 + 4 * i + 2 * half;
          run.words[i] = pack<T>(finish(pair[0]), finish(pair[1]));
        }
        transpose_among_four(run.words);
        if (is_there) *reinterpret_cast<Words<16>*>(to + column + lane_index() % 4 * 8) = run;
      }
    }
  }

 private:
  Logits logits_[2] = {{kNoLogit, 0}, {kNoLogit, 0}};
  Fold folds_[2];
  f32 sums_[kHeadSize / 2] = {};
};
