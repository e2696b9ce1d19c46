#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "codegen/ops/gemm/select/buckets.hpp"
#include "codegen/ops/gemm/select/catalog.hpp"

namespace tilejit::gemm {

struct Choice {
  int kernel = 0;  ///< An index into the catalog.
  Schedule schedule;
};

struct Candidate {
  Choice choice;
  Estimate estimate;
};

/// Which of the catalog's kernels a choice is made from.
enum class Among { all, core };

/// Picks kernels for one problem on one target.
///
/// Each bucket has two finalists in each pipeline: the best kernel for one matrix on all SMs, and
/// the best when tiles are plentiful, as with a large batch or a small SM budget. A call only ever
/// gets one of those two, which is what closes the set of kernels.
///
/// The finalists are found at the rates of the architecture, so that a cache which was warmed for
/// one card serves every other with as many SMs. The card's own rates choose between the finalists,
/// and choose the cluster.
class Selector {
 public:
  /// Refuses a problem that has no kernels on the target. `usual_batch` takes the place of one
  /// matrix.
  Selector(const Gemm& problem, const Variant& variant, const Target& target,
           int64_t usual_batch = 1);

  const Catalog& kernels() const { return kernels_; }

  /// The pipelines that calls may get, in the order that they are tried.
  llvm::ArrayRef<const Pipeline*> pipelines() const { return pipelines_; }

  const Pipeline& pipeline_for(llvm::ArrayRef<Matrices> inputs) const;

  /// The work of a call. An `sm_budget` of zero leaves the problem's own, and `expected_rows` of
  /// zero expects masked groups to be full.
  Work work(int64_t batch, int64_t m, int sm_budget = 0, int64_t expected_rows = 0) const;

  /// It allocates nothing. For usual work it consults the cost model only once for each bucket.
  Choice select(const Work& work, const Pipeline& pipeline, Among among = Among::all) const;

  /// It drops the cluster if the work does not suit it.
  Choice choice_of(int kernel, Cluster cluster, const Work& work) const;

  /// The kernel and the cluster that `config_name` calls this, if calls may get them.
  std::optional<std::pair<int, Cluster>> find_config(std::string_view name) const;

  Estimate estimate(const Choice& choice, const Work& work) const {
    return kernels_[choice.kernel]->estimate(choice.schedule, work, {});
  }

  /// Whether the work has all the problem's SMs, and groups or the usual batch.
  bool is_usual(const Work& work) const;

  /// The values of a call's M that are in the bucket of this one.
  Range sizes_like(int64_t m) const;

  /// Every kernel that `select` can return for these values of M, in ascending order.
  std::vector<int> needed_for(Range m) const;

  /// Every kernel that `select` can return from among the core. No size has a bearing on them.
  const std::vector<int>& core() const { return core_; }

  /// Every legal way to do the work, fastest first.
  std::vector<Candidate> rank(const Work& work, const Pipeline& pipeline) const;

 private:
  struct alignas(4) Finalists {
    uint8_t usual;  ///< The one of the two that usual work gets.
    uint8_t other;
    uint8_t cluster_rows;  ///< For usual work. Zero until the finalists are known.
    uint8_t cluster_columns;
  };

  bool has_batch() const { return grouping_ == Grouping::none || grouping_ == Grouping::indexed; }
  Work work_of_shape(int64_t batch, int64_t m, int sm_budget = 0) const;
  Finalists finalists(int bucket, const Pipeline& pipeline, Among among) const;

  const Catalog& kernels_;
  llvm::SmallVector<const Pipeline*, 2> pipelines_;
  std::vector<int> core_;
  Target target_;
  int64_t n_;
  int64_t k_;
  int sms_;
  Grouping grouping_;
  int64_t groups_;
  int64_t usual_batch_;  ///< With groups, it is the few that a token or two go to.

  /// By `Among`, then by pipeline, and then by bucket.
  mutable std::vector<std::atomic<Finalists>> finalists_;
};

}  // namespace tilejit::gemm
