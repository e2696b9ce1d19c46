#pragma once

// Folds the partials of split sequences. A warp takes 32 columns of a row.
//
// Generated above: kHeadSize.

#include "attention/fold.cuh"
#include "attention/schedule.cuh"
#include "heads/heads.cuh"
#include "ptx/overlap.cuh"

// Up to 32 consecutive partials. A lane has its own column of each, and the logits of one.
class Partials {
 public:
  TJ_DEVICE void load(const AttentionParams& p, int first, int count, int column) {
    logits_ = lane_index() < count ? p.partial_logits[first + lane_index()] : Logits{kNoLogit, 0};
    const f32* sums = p.partial_sums + i64{first} * kHeadSize + column;
#pragma unroll
    for (int i = 0; i < 32; ++i) sums_[i] = i < count ? sums[i * kHeadSize] : 0;
  }

  // Maxima are exact, so the lanes can find all the factors at once.
  TJ_DEVICE void fold_into(Logits& logits, f32& sum) const {
    const f32 through =
        fmaxf(logits.most, scan_of_lanes(logits_.most, [](f32 x, f32 y) { return fmaxf(x, y); }));
    const f32 before = __shfl_up_sync(~0U, through, 1);
    const Fold mine(lane_index() == 0 ? logits.most : before, logits_.most);
#pragma unroll
    for (int i = 0; i < 32; ++i) {
      const Fold fold = from_lane(mine, i);
      logits.total = fold(logits.total, from_lane(logits_.total, i));
      sum = fold(sum, sums_[i]);
    }
    logits.most = from_lane(through, 31);
  }

 private:
  Logits logits_;
  f32 sums_[32];
};

TJ_DEVICE void merge_column(const AttentionParams& p, const Placed& it, int kv_head, int row,
                            int column) {
  constexpr int kBatches = 4;  // All of their loads are in flight together.
  const RowName name(p, kv_head, row);
  const int first = it.partials_of(p, kv_head, row);
  const int count = it.sequence.seen(p).spans();
  wait_for_previous_kernel();
  Logits logits = logits_at_first(p, name.head);
  f32 sum = 0;
  for (int done = 0; done < count; done += 32 * kBatches) {
    Partials batches[kBatches];
#pragma unroll
    for (int i = 0; i < kBatches; ++i) {
      const int at = done + 32 * i;
      if (at < count) batches[i].load(p, first + at, count - at, column);
    }
#pragma unroll
    for (int i = 0; i < kBatches; ++i) {
      if (done + 32 * i < count) batches[i].fold_into(logits, sum);
    }
  }
  const Finish finish(logits.total, scale_of(p.values, kv_head));
  head_of<T>(p.out, it.sequence.first_token + name.query, name.head)[column] =
      convert<T>(finish(sum));
}

// The first kernel has waited before this one starts, so all earlier calls have ended. The lengths
// can then be read at once, and the next call may start: it overlaps only this one.
TJ_DEVICE void merge(const AttentionParams& p) {
  constexpr int kSlices = kHeadSize / 32;
  let_next_kernel_start();
  const u32 warps = gridDim.x * blockDim.x / 32;
  u32 unit = blockIdx.x * blockDim.x / 32 + warp_index();
  Schedule<true>(p).for_each_split([&](const Placed& it) {
    const u32 rows = it.sequence.rows(p);
    const u32 units = p.kv_heads * rows * kSlices;
    for (; unit < units; unit += warps) {
      const u32 row = unit / kSlices;
      merge_column(p, it, row / rows, row % rows, unit % kSlices * 32 + lane_index());
    }
    unit -= units;
  });
  // This kernel must not end before the first one, but idle blocks should make room for the next.
  if (blockIdx.x == 0) wait_for_previous_kernel();
}
