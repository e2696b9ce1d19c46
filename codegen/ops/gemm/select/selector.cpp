#include "codegen/ops/gemm/select/selector.hpp"

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>
#include <tuple>

#include <llvm/ADT/Sequence.h>

#include "codegen/base/arithmetic.hpp"
#include "codegen/ops/gemm/pipeline/walk.hpp"

namespace tilejit::gemm {
namespace {

constexpr int64_t kPlentifulBatch = 1024;

/// The groups that one or two tokens go to.
int64_t few_of(int64_t groups) { return std::clamp<int64_t>(groups / 4, 1, 8); }

/// The rows of a group to choose tiles for. Small groups vary the most about their mean, and one
/// that outgrows its tile has its weights read twice, so they are given room for twice the mean.
int64_t rows_to_expect(int64_t mean, int64_t most) {
  return std::min(std::max(mean, std::min<int64_t>(2 * mean, kMostRowsInSmallGroup)), most);
}

/// A cluster needs enough SMs, a tile for most of its blocks, and a whole tile of the operand that
/// they have in common.
bool is_worth_trying(const Tile& tile, Cluster cluster, const Work& work) {
  const auto [rows, columns] = cluster;
  if (columns > 1 && (work.n <= columns / 2 * tile.n || work.m < tile.m)) return false;
  if (rows > 1 && (work.m <= rows / 2 * tile.m || work.n < tile.n)) return false;
  if (cluster.size() <= 2) return work.sms >= cluster.size();
  // A larger cluster may not fit in a part of the GPU. It also leaves some SMs unused, which costs
  // more than it gains once there are over two waves.
  const int64_t units = ceil_div(work.m, rows * tile.m) * ceil_div(work.n, columns * tile.n);
  return work.has_whole_gpu && work.batch * units <= 2 * clusters_at_once(cluster, work.sms);
}

/// Calls `visit` for each legal way to do the work with one of these kernels.
template <class Indices, class Visit>
void for_each_candidate(const Catalog& kernels, const Indices& indices, const Work& work,
                        const Pipeline& pipeline, Visit visit) {
  for (const int index : indices) {
    const Kernel& kernel = *kernels[index];
    if (&kernel.pipeline() != &pipeline || !kernel.is_meant_for(work)) continue;
    for (const Cluster cluster : kClusters) {
      if (!kernel.allows(cluster) || !is_worth_trying(kernel.tile(), cluster, work)) continue;
      const Schedule schedule = kernel.schedule(cluster, work);
      visit(Candidate{{index, schedule}, kernel.estimate(schedule, work, {})});
    }
  }
}

template <class Indices>
Choice fastest(const Catalog& kernels, const Indices& indices, const Work& work,
               const Pipeline& pipeline) {
  Candidate best = {{}, {std::numeric_limits<double>::infinity(), {}}};
  for_each_candidate(kernels, indices, work, pipeline, [&](const Candidate& candidate) {
    if (candidate.estimate.microseconds < best.estimate.microseconds) best = candidate;
  });
  return best.choice;
}

auto all_of(const Catalog& kernels) { return llvm::seq(0, static_cast<int>(kernels.size())); }

int within_budget(int sms, int budget) { return budget > 0 ? std::min(sms, budget) : sms; }

}  // namespace

Selector::Selector(const Gemm& problem, const Variant& variant, const Target& target,
                   int64_t usual_batch)
    : kernels_(catalog(variant, target)),
      target_(target),
      n_(problem.n),
      k_(problem.k),
      sms_(within_budget(target.sm_count, problem.sm_budget)),
      grouping_(problem.grouping),
      groups_(problem.groups),
      usual_batch_(variant.is_grouped() ? few_of(problem.groups) : usual_batch) {
  for (const auto& kernel : kernels_) {
    if (!llvm::is_contained(pipelines_, &kernel->pipeline()))
      pipelines_.push_back(&kernel->pipeline());
  }
  for (const int index : all_of(kernels_)) {
    if (kernels_[index]->is_in_core()) core_.push_back(index);
  }
  // With a K of 0 the inputs are empty, and only the last pipeline is ever asked to take those.
  if (k_ == 0) pipelines_ = {pipelines_.back()};
  finalists_ = std::vector<std::atomic<Finalists>>(2 * pipelines_.size() * kBuckets);
}

const Pipeline& Selector::pipeline_for(llvm::ArrayRef<Matrices> inputs) const {
  for (const Pipeline* pipeline : pipelines().drop_back()) {
    if (llvm::all_of(inputs, [&](const Matrices& input) { return pipeline->can_read(input); }))
      return *pipeline;
  }
  return *pipelines_.back();
}

Work Selector::work_of_shape(int64_t batch, int64_t m, int sm_budget) const {
  const int sms = within_budget(sms_, sm_budget);
  return {batch, m, n_, k_, sms, sms == target_.sm_count, target_.rates};
}

Work Selector::work(int64_t batch, int64_t m, int sm_budget, int64_t expected_rows) const {
  if (has_batch()) return work_of_shape(batch, m, sm_budget);
  if (grouping_ == Grouping::sorted) {
    return work_of_shape(std::min(groups_, m), rows_to_expect(ceil_div(m, groups_), m), sm_budget);
  }
  return work_of_shape(groups_, rows_to_expect(expected_rows > 0 ? expected_rows : m, m),
                       sm_budget);
}

Selector::Finalists Selector::finalists(int bucket, const Pipeline& pipeline, Among among) const {
  const auto position = (among == Among::core ? std::ssize(pipelines_) : 0) +
                        (std::ranges::find(pipelines_, &pipeline) - pipelines_.begin());
  std::atomic<Finalists>& memo = finalists_[position * kBuckets + bucket];
  Finalists found = memo.load(std::memory_order_relaxed);
  if (found.cluster_rows != 0) return found;

  const auto best_for = [&](int64_t batch) {
    Work work = work_of_shape(batch, most_rows_in(bucket));
    work.rates = target_.rates_of_architecture();
    if (among == Among::core) return fastest(kernels_, core_, work, pipeline).kernel;
    return fastest(kernels_, all_of(kernels_), work, pipeline).kernel;
  };
  const std::array both = {best_for(usual_batch_), best_for(kPlentifulBatch)};
  const Choice usual =
      fastest(kernels_, both, work_of_shape(usual_batch_, most_rows_in(bucket)), pipeline);
  const auto byte = [](int number) { return static_cast<uint8_t>(number); };
  found = {byte(usual.kernel), byte(both[usual.kernel == both[0] ? 1 : 0]),
           byte(usual.schedule.cluster.rows), byte(usual.schedule.cluster.columns)};
  // Several threads may work this out at once. They all get the same answer, so no lock is needed.
  memo.store(found, std::memory_order_relaxed);
  return found;
}

Choice Selector::select(const Work& work, const Pipeline& pipeline, Among among) const {
  const Finalists best = finalists(bucket_of(work.m), pipeline, among);
  if (work.batch == usual_batch_ && work.sms == sms_)
    return choice_of(best.usual, {best.cluster_rows, best.cluster_columns}, work);
  return fastest(kernels_, std::array<int, 2>{best.usual, best.other}, work, pipeline);
}

Choice Selector::choice_of(int kernel, Cluster cluster, const Work& work) const {
  if (!is_worth_trying(kernels_[kernel]->tile(), cluster, work)) cluster = {};
  return {kernel, kernels_[kernel]->schedule(cluster, work)};
}

std::optional<std::pair<int, Cluster>> Selector::find_config(std::string_view name) const {
  for (const int index : all_of(kernels_)) {
    const Kernel& kernel = *kernels_[index];
    if (!llvm::is_contained(pipelines_, &kernel.pipeline())) continue;
    for (const Cluster cluster : kClusters) {
      if (kernel.allows(cluster) && name == config_name(kernel.tile(), cluster))
        return {{index, cluster}};
    }
  }
  return std::nullopt;
}

bool Selector::is_usual(const Work& work) const {
  return work.sms == sms_ && (!has_batch() || work.batch == usual_batch_);
}

Range Selector::sizes_like(int64_t m) const {
  const auto sizes = std::views::iota(1, static_cast<int>(kMaxExtent) + 1);
  const auto bucket = [&](int64_t size) { return bucket_of(work(1, size).m); };
  const auto alike = std::ranges::equal_range(sizes, bucket(m), {}, bucket);
  return {alike.front(), alike.back()};
}

std::vector<int> Selector::needed_for(Range m) const {
  if (m.last == 0 || n_ == 0) return {};
  // A masked call may expect any number of rows, however many it has room for.
  const int64_t fewest =
      grouping_ == Grouping::masked ? 1 : work(1, std::max<int64_t>(m.first, 1)).m;
  std::set<int> needed;
  for (int bucket = bucket_of(fewest); bucket <= bucket_of(work(1, m.last).m); ++bucket) {
    for (const Pipeline* pipeline : pipelines_) {
      const Finalists best = finalists(bucket, *pipeline, Among::all);
      needed.insert({best.usual, best.other});
    }
  }
  return {needed.begin(), needed.end()};
}

std::vector<Candidate> Selector::rank(const Work& work, const Pipeline& pipeline) const {
  std::vector<Candidate> candidates;
  for_each_candidate(kernels_, all_of(kernels_), work, pipeline,
                     [&](const Candidate& candidate) { candidates.push_back(candidate); });
  std::ranges::sort(candidates, {}, [](const Candidate& c) {
    return std::tuple(c.estimate.microseconds, c.choice.kernel, c.choice.schedule.cluster.rows,
                      c.choice.schedule.cluster.columns);
  });
  return candidates;
}

}  // namespace tilejit::gemm
