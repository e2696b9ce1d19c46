#pragma once

// A team of warps takes its rows of a tile through the spans. Each span's product with the values
// starts from zero, so that it does not depend on the spans before it. That needs registers beside
// the totals, and so is done a chunk of columns at a time.
//
// Generated above: one of the files of products.

#include "attention/rings.cuh"
#include "attention/totals.cuh"

constexpr int kChunkColumns = 2 * sizeof(Chunk) / sizeof(f32);
constexpr int kChunks = kHeadSize / kChunkColumns;
constexpr bool kHasTwoTeams = kTileRows == 2 * kTeamRows;

// Whether registers have room for one span's scores beside the last one's product with the values.
constexpr bool kLooksAhead = kHasTwoTeams && kHeadSize <= 128;

// Makes two teams take turns at the tensor cores, so that one multiplies while the other computes
// its softmax.
class Turns {
 public:
  TJ_DEVICE explicit Turns(u32 team) : team_(team) {
    if (team == 1) pass();
  }

  // They take turns only in a tile that has rows for both.
  TJ_DEVICE void set(bool are_taken) { are_taken_ = are_taken; }

  TJ_DEVICE void take() const {
    if (kHasTwoTeams && are_taken_) asm volatile("bar.sync %0, 256;" ::"r"(1 + team_) : "memory");
  }

  TJ_DEVICE void pass() const {
    if (kHasTwoTeams && are_taken_) asm volatile("bar.arrive %0, 256;" ::"r"(2 - team_) : "memory");
  }

 private:
  u32 team_;
  bool are_taken_ = true;
};

class Consumer {
 public:
  TJ_DEVICE explicit Consumer(const AttentionParams& p)
      : p_(p), team_(team_index()), turns_(team_), values_(1) {}

  TJ_DEVICE void run() {
    for (;; queries_.release(1)) {
      queries_.wait_until_full();
      const Item& item = queries_.item();
      const int first = from_lane(item.first_span, 0);
      const int end = from_lane(item.end_span, 0);
      if (first == end) return;
      const int rows = from_lane(item.placed.sequence.rows(p_) - item.first_row, 0);
      turns_.set(rows > kTeamRows);
      if (team_ * kTeamRows < rows) {
        attend(item, first, end);
      } else {
        for (int span = first; span < end; ++span) pass_over_span();
      }
    }
  }

 private:
  TJ_DEVICE void pass_over_span() {
    keys_.wait_until_full();
    keys_.release(2);
    values_.wait_until_full();
    values_.release(2);
  }

  TJ_DEVICE void begin_scores(Scores& scores) const {
    start_scores(scores, queries_.tile(), keys_.tile(), team_);
  }

  template <int Later>
  TJ_DEVICE void end_scores(Scores& scores) {
    finish_product<Later>(scores);
    keys_.release(2);
  }

  // Adds a span's product with the values. `meanwhile` is called while each chunk is multiplied.
  template <class Meanwhile>
  TJ_DEVICE void add_values(Totals& totals, const Weights& weights, Meanwhile meanwhile) {
#pragma unroll
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      // ptxas moves nothing across a wait. It would otherwise overlap mma.sync's chunks, and spill.
      if (chunk == 0 || !kHasTwoTeams) values_.wait_until_full();
      Chunk sums;
      start_chunk(sums, weights, values_.tile(), chunk * kChunkColumns);
      meanwhile(chunk);
      finish_product<0>(sums);
      if (chunk == kChunks - 1) values_.release(2);
      totals.add_sums(sums, chunk);
    }
  }

  // Computes a span's weights, with nothing else under way.
  TJ_DEVICE void weigh(const Softmax& softmax, int span, Totals& totals, Weights& weights) {
    Scores scores;
    Logits logits[2];
    keys_.wait_until_full();
    if (!kLooksAhead) turns_.take();
    begin_scores(scores);
    if (!kLooksAhead) turns_.pass();
    end_scores<0>(scores);
    softmax.find_most(scores, span, logits);
    softmax.exponentiate(scores, logits);
    totals.add_logits(logits);
    Softmax::round(scores, weights);
  }

  // Adds one span's values, while it computes the powers of the next span's scores.
  TJ_DEVICE void look_ahead(const Softmax& softmax, int next, Totals& totals,
                            const Weights& weights, Scores& scores, Logits (&logits)[2]) {
    keys_.wait_until_full();
    turns_.take();
    begin_scores(scores);
    add_values(totals, weights, [&](int chunk) {
      if (chunk == kChunks - 1) turns_.pass();
      if (chunk == 0) {
        end_scores<1>(scores);
        softmax.find_most(scores, next, logits);
      }
      if (chunk == kChunks - 1) {
        softmax.exponentiate(scores, logits);
        pin(scores);
      }
    });
  }

  TJ_DEVICE void attend(const Item& item, int first, int end) {
    const Softmax softmax(p_, item.placed.sequence, item.kv_head, item.first_row);
    const bool is_split = from_lane(item.placed.first_partial, 0) >= 0;
    Totals totals(p_, item);
#pragma unroll 1
    for (int span = first; span < end; ++span) {
      Weights weights;
      weigh(softmax, span, totals, weights);
#pragma unroll 1
      for (; kLooksAhead && span + 1 < end; ++span) {
        Scores scores;
        Logits logits[2];
        look_ahead(softmax, span + 1, totals, weights, scores, logits);
        if (is_split) totals.hand_over(p_, item, span);
        totals.add_logits(logits);
        Softmax::round(scores, weights);
      }
      add_values(totals, weights, [](int /*chunk*/) {});
      if (is_split) totals.hand_over(p_, item, span);
      if (kLooksAhead) break;
    }
    if (!is_split) totals.store(p_, item);
  }

  const AttentionParams& p_;
  u32 team_;
  Turns turns_;
  Ring<TileQ> queries_;
  Ring<TileK> keys_;
  Ring<TileK> values_;
};
