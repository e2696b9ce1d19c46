#pragma once

// Values of M that are too close for tiles to tell apart form a bucket, and share a choice of
// kernel.

#include <array>
#include <cstdint>

namespace tilejit::gemm {

/// Buckets are `step` rows wide up to `last` rows.
struct BucketRange {
  int64_t step;
  int64_t last;
};

/// The last bucket also takes every larger M, since the best tile no longer changes there.
inline constexpr std::array<BucketRange, 3> kBucketRanges = {{{8, 64}, {16, 1024}, {64, 32768}}};

/// For one row or more.
constexpr int bucket_of(int64_t rows) {
  int64_t bucket = 0;
  int64_t below = 0;
  for (const auto [step, last] : kBucketRanges) {
    if (rows <= last) return static_cast<int>(bucket + (rows - below - 1) / step);
    bucket += (last - below) / step;
    below = last;
  }
  return static_cast<int>(bucket - 1);
}

inline constexpr int kBuckets = bucket_of(kBucketRanges.back().last) + 1;

/// The M that a bucket's kernels are chosen for.
constexpr int64_t most_rows_in(int bucket) {
  for (const auto [step, last] : kBucketRanges) {
    if (bucket <= bucket_of(last)) return last - step * (bucket_of(last) - bucket);
  }
  return kBucketRanges.back().last;
}

}  // namespace tilejit::gemm
