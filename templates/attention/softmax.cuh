#pragma once

// The softmax of one span by itself. A thread has two rows, and shares each with three other lanes.
//
// Generated above: T, kSpan and Accumulator, the distribution of a tile's scores.

#include "attention/fold.cuh"
#include "attention/sequence.cuh"
#include "heads/heads.cuh"
#include "ptx/warp.cuh"

using Scores = f32[Accumulator::slots];

// The scores' powers in pairs of T, which is how wgmma takes its first operand.
using Weights = u32[Accumulator::slots / 2];

// Which of the thread's two rows a slot of an accumulator is in.
TJ_DEVICE int half_of(int slot) { return Accumulator::row(0, slot) / 8; }

TJ_DEVICE int row_in_tile(int half) { return Accumulator::row(threadIdx.x, 0) + 8 * half; }

class Softmax {
 public:
  TJ_DEVICE Softmax(const AttentionParams& p, const Sequence& sequence, int kv_head, int first_row)
      : p_(p), scale_(__fmul_rn(p.scale, scale_of(p.keys, kv_head))) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int query = RowName(p, kv_head, first_row + row_in_tile(half)).query;
      seen_[half] = sequence.seen_by(p, query, query);
    }
  }

  // Caps and masks the scores, and finds the largest logit of each row.
  TJ_DEVICE void find_most(Scores& scores, int span, Logits (&logits)[2]) const {
    if (p_.soft_cap != 0) cap(scores);
    const int first = span * kSpan;
    if (__any_sync(~0U, seen_[1].begin > first || seen_[0].end < first + kSpan))
      mask(scores, first + Accumulator::column(threadIdx.x, 0));

    f32 most[4] = {scores[0], scores[1], scores[2], scores[3]};
#pragma unroll
    for (int slot = 4; slot < Accumulator::slots; ++slot)
      most[slot % 4] = fmaxf(most[slot % 4], scores[slot]);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const f32 score = largest_among<4>(fmaxf(most[2 * half], most[2 * half + 1]));
      logits[half].most = fmaxf(__fmul_rn(score, to_logit()), kNoLogit);
    }
  }

  // Replaces each score by 2^(logit − most), and sums those.
  TJ_DEVICE void exponentiate(Scores& scores, Logits (&logits)[2]) const {
    const f32 factor = to_logit();
    f32 totals[4];
#pragma unroll
    for (int slot = 0; slot < Accumulator::slots; ++slot) {
      scores[slot] = two_to_the(__fmaf_rn(scores[slot], factor, -logits[half_of(slot)].most));
      totals[slot % 4] = slot < 4 ? scores[slot] : __fadd_rn(totals[slot % 4], scores[slot]);
    }
#pragma unroll
    for (int half = 0; half < 2; ++half)
      logits[half].total = sum_among(4, __fadd_rn(totals[2 * half], totals[2 * half + 1]));
  }

  static TJ_DEVICE void round(const Scores& scores, Weights& weights) {
#pragma unroll
    for (int i = 0; i < Accumulator::slots / 2; ++i)
      weights[i] = pack<T>(scores[2 * i], scores[2 * i + 1]);
  }

 private:
  TJ_DEVICE f32 to_logit() const {
    return __fmul_rn(p_.soft_cap != 0 ? p_.soft_cap : scale_, kLog2OfE);
  }

  TJ_DEVICE void cap(Scores& scores) const {
    const f32 factor = __fdividef(scale_, p_.soft_cap);
#pragma unroll
    for (f32& score : scores) score = rough_tanh(__fmul_rn(score, factor));
  }

  TJ_DEVICE void mask(Scores& scores, int first_key) const {
#pragma unroll
    for (int slot = 0; slot < Accumulator::slots; ++slot) {
      const KeyRange& seen = seen_[half_of(slot)];
      const KeyRange columns = {seen.begin - first_key, seen.end - first_key};
      if (!columns.has(Accumulator::column(0, slot))) scores[slot] = bit_cast<f32>(0xff800000);
    }
  }

  const AttentionParams& p_;
  f32 scale_;
  KeyRange seen_[2];
};
