#pragma once

// The one way in which the results of spans are combined, in the order of their keys. A span's own
// result depends on no other span, so the bits are the same whichever kernel does this.
//
// Generated above: T.

#include "attention/params.cuh"
#include "number/approximate.cuh"
#include "number/convert.cuh"

// Less than any logit, but finite, so that a span with no visible key changes nothing.
constexpr f32 kNoLogit = -1e38F;

// The factors that bring a sum over the earlier spans and one over the next to a common scale.
class Fold {
 public:
  Fold() = default;

  TJ_DEVICE Fold(f32 most_earlier, f32 most_next)
      : earlier_(two_to_the(__fsub_rn(most_earlier, fmaxf(most_earlier, most_next)))),
        next_(two_to_the(__fsub_rn(most_next, fmaxf(most_earlier, most_next)))) {}

  TJ_DEVICE f32 operator()(f32 earlier, f32 next) const {
    return __fmaf_rn(next, next_, __fmul_rn(earlier, earlier_));
  }

 private:
  f32 earlier_;
  f32 next_;
};

// What a row starts from. A sink is like a key whose value is zero.
TJ_DEVICE Logits logits_at_first(const AttentionParams& p, int head) {
  if (p.sinks == nullptr) return {kNoLogit, 0};
  const f32 sink = p.sinks_are_f32 ? static_cast<const f32*>(p.sinks)[head]
                                   : widen(static_cast<const T*>(p.sinks)[head]);
  const f32 logit = __fmul_rn(sink, kLog2OfE);
  return logit < kNoLogit ? Logits{kNoLogit, 0} : Logits{logit, 1};
}

// Turns a row's sums into its output. A row that saw no key gets zeros.
class Finish {
 public:
  TJ_DEVICE Finish(f32 total, f32 value_scale)
      : factor_(total == 0 ? 0 : __fmul_rn(__frcp_rn(total), value_scale)) {}

  // Adding zero hides the sign of a zero, which spans with no visible key may have changed.
  TJ_DEVICE f32 operator()(f32 sum) const { return __fmaf_rn(sum, factor_, 0); }

 private:
  f32 factor_;
};
