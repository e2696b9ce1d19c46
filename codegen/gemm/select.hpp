#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "codegen/gemm/config.hpp"
#include "codegen/gemm/cost.hpp"
#include "codegen/target.hpp"
#include "tilejit/launch.hpp"

namespace tilejit::gemm {

enum class Path { hopper, general };

inline Path path_of(const Tile& tile) {
  return tile.family == Family::general ? Path::general : Path::hopper;
}

struct Choice {
  int kernel = 0;  ///< An index into the catalog.
  Schedule schedule;
};

struct Candidate {
  Choice choice;
  Estimate estimate;
};

/// Picks kernels for one problem on one target.
///
/// Values of M that are too close for tiles to tell apart form a bucket. Each bucket has
/// two finalists on each path: the best kernel for one matrix on all SMs, and the best when tiles
/// are plentiful, as with a large batch or a small SM budget. A call only ever gets one of those,
/// which is what closes the set of kernels.
class Selector {
 public:
  /// Refuses FP8 on a target that has no kernels for it. `usual_batch` takes the place of
  /// one matrix.
  Selector(const Gemm& problem, const Target& target, int64_t usual_batch = 1);

  const std::vector<Footprint>& kernels() const { return kernels_; }

  /// The work of a call. An `sm_budget` of zero leaves the problem's own, and `expected_rows` of
  /// zero expects masked groups to be full.
  Work work(int64_t batch, int64_t m, int sm_budget = 0, int64_t expected_rows = 0) const;

  /// The path for a call whose inputs TMA can, or cannot, address.
  Path path(bool suits_tma) const {
    return needs_hopper_ || (has_hopper_ && suits_tma) ? Path::hopper : Path::general;
  }

  /// Allocates nothing, and consults the cost model only once for a plain call's bucket.
  Choice select(const Work& work, Path path) const;

  /// With no cluster if the work does not suit that one.
  Choice choice_of(int kernel, Cluster cluster, const Work& work) const;

  /// Whether the work has all the problem's SMs, and groups or the usual batch.
  bool is_usual(const Work& work) const;

  /// The values of a call's M that are in the bucket of this one.
  Range sizes_like(int64_t m) const;

  static int bucket_of(int64_t rows);

  /// Every kernel that `select` can return for these values of M, in ascending order.
  std::vector<int> needed_for(Range m) const;

  /// Every legal way to do the work, fastest first.
  std::vector<Candidate> rank(const Work& work, Path path) const;

 private:
  struct alignas(4) Finalists {
    uint8_t plain;
    uint8_t plain_rows;  ///< Of its cluster. Zero until the finalists are known.
    uint8_t plain_columns;
    uint8_t plentiful;
  };

  /// Buckets are of 8 rows up to 64, of 16 up to 1,024, and then of 64. Past the last, the best
  /// tile no longer changes.
  static constexpr int kBuckets = 64 / 8 + (1024 - 64) / 16 + (32768 - 1024) / 64;

  static int64_t most_rows_in(int64_t bucket);

  Selector(const Gemm& problem, const Variant& variant, const Target& target, int64_t usual_batch);

  Work work_of_shape(int64_t batch, int64_t m, int sm_budget = 0) const;
  Finalists finalists(int bucket, Path path) const;

  const std::vector<Footprint>& kernels_;
  int64_t n_;
  int64_t k_;
  int gpu_sms_;
  int sms_;
  Grouping grouping_;
  int64_t groups_;
  int64_t plain_batch_;  ///< The usual one, or the few groups that one token goes to.
  bool has_hopper_;
  bool needs_hopper_;
  mutable std::array<std::array<std::atomic<Finalists>, kBuckets>, 2> finalists_{};
};

}  // namespace tilejit::gemm
