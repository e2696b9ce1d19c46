#include "codegen/gemm/select.hpp"

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>
#include <tuple>

#include <llvm/ADT/Sequence.h>

#include "codegen/arithmetic.hpp"
#include "codegen/gemm/catalog.hpp"
#include "codegen/gemm/schedule.hpp"

namespace tilejit::gemm {
namespace {

constexpr int64_t kPlentifulBatch = 1024;
constexpr int64_t kFewGroups = 8;

/// The rows to choose tiles for. Small groups vary the most about their mean, and one that outgrows
/// its tile has its weights read again.
int64_t rows_to_expect(int64_t mean, int64_t most) {
  return std::min(std::max(mean, std::min<int64_t>(2 * mean, 64)), most);
}

/// A cluster needs its SMs, a tile for most of its blocks, and a whole tile of what they have in
/// common.
bool is_worth_trying(const Tile& tile, Cluster cluster, const Work& work) {
  const auto [rows, columns] = cluster;
  if (columns > 1 && (work.n <= columns / 2 * tile.n || work.m < tile.m)) return false;
  if (rows > 1 && (work.m <= rows / 2 * tile.m || work.n < tile.n)) return false;
  if (cluster.size() <= 2) return work.sms >= cluster.size();
  // Part of a GPU may have no room for a larger one, and the SMs that it wastes cost more waves.
  const int64_t units = ceil_div(work.m, rows * tile.m) * ceil_div(work.n, columns * tile.n);
  return work.has_whole_gpu && work.batch * units <= 2 * clusters_at_once(cluster, work.sms);
}

/// Calls `visit` for each legal way to do the work with one of these kernels.
template <class Indices, class Visit>
void for_each_candidate(const std::vector<Footprint>& kernels, const Indices& indices,
                        const Work& work, Path path, Visit visit) {
  for (const int index : indices) {
    const Footprint& kernel = kernels[index];
    if (path_of(kernel.tile) != path) continue;
    if (kernel.tile.family == Family::small_m && work.m > kernel.tile.m) continue;
    for (const Cluster cluster : kClusters) {
      if (!kernel.allows(cluster) || !is_worth_trying(kernel.tile, cluster, work)) continue;
      const Schedule schedule = make_schedule(kernel, cluster, work);
      visit(Candidate{{index, schedule}, estimate(kernel, schedule, work)});
    }
  }
}

template <class Indices>
Choice fastest(const std::vector<Footprint>& kernels, const Indices& indices, const Work& work,
               Path path) {
  Candidate best = {{}, {std::numeric_limits<double>::infinity(), {}}};
  for_each_candidate(kernels, indices, work, path, [&](const Candidate& candidate) {
    if (candidate.estimate.microseconds < best.estimate.microseconds) best = candidate;
  });
  return best.choice;
}

auto all_of(const std::vector<Footprint>& kernels) {
  return llvm::seq(0, static_cast<int>(kernels.size()));
}

int within_budget(int sms, int budget) { return budget > 0 ? std::min(sms, budget) : sms; }

}  // namespace

Selector::Selector(const Gemm& problem, const Target& target, int64_t usual_batch)
    : Selector(problem, variant_of(problem), target, usual_batch) {}

Selector::Selector(const Gemm& problem, const Variant& variant, const Target& target,
                   int64_t usual_batch)
    : kernels_(catalog(variant)),
      n_(problem.n),
      k_(problem.k),
      gpu_sms_(target.sm_count),
      sms_(within_budget(target.sm_count, problem.sm_budget)),
      grouping_(problem.grouping),
      groups_(problem.groups),
      plain_batch_(variant.is_grouped() ? std::min(problem.groups, kFewGroups) : usual_batch),
      has_hopper_(target.is_hopper() && problem.k > 0),
      needs_hopper_(variant.needs_hopper()) {
  if (needs_hopper_ && !target.is_hopper()) {
    refuse("gemm: FP8 needs the wgmma of a Hopper GPU (sm_90a), but the target is {}",
           target.architecture());
  }
}

Work Selector::work_of_shape(int64_t batch, int64_t m, int sm_budget) const {
  const int sms = within_budget(sms_, sm_budget);
  return {batch, m, n_, k_, sms, sms == gpu_sms_};
}

Work Selector::work(int64_t batch, int64_t m, int sm_budget, int64_t expected_rows) const {
  if (grouping_ == Grouping::none) return work_of_shape(batch, m, sm_budget);
  if (grouping_ == Grouping::sorted) {
    return work_of_shape(std::min(groups_, m), rows_to_expect(ceil_div(m, groups_), m), sm_budget);
  }
  return work_of_shape(groups_, rows_to_expect(expected_rows > 0 ? expected_rows : m, m),
                       sm_budget);
}

int Selector::bucket_of(int64_t rows) {
  const int64_t bucket = rows <= 64     ? ceil_div(rows, 8) - 1
                         : rows <= 1024 ? ceil_div(rows, 16) + 3
                                        : ceil_div(rows, 64) + 51;
  return static_cast<int>(std::min<int64_t>(bucket, kBuckets - 1));
}

int64_t Selector::most_rows_in(int64_t bucket) {
  return bucket < 8 ? 8 * (bucket + 1) : bucket < 68 ? 16 * (bucket - 3) : 64 * (bucket - 51);
}

Selector::Finalists Selector::finalists(int bucket, Path path) const {
  std::atomic<Finalists>& memo = finalists_[static_cast<int>(path)][bucket];
  Finalists found = memo.load(std::memory_order_relaxed);
  if (found.plain_rows != 0) return found;

  const int64_t largest_m = most_rows_in(bucket);
  const Choice plain =
      fastest(kernels_, all_of(kernels_), work_of_shape(plain_batch_, largest_m), path);
  const Choice plentiful =
      fastest(kernels_, all_of(kernels_), work_of_shape(kPlentifulBatch, largest_m), path);
  const auto byte = [](int number) { return static_cast<uint8_t>(number); };
  found = {byte(plain.kernel), byte(plain.schedule.cluster.rows),
           byte(plain.schedule.cluster.columns), byte(plentiful.kernel)};
  memo.store(found, std::memory_order_relaxed);  // Threads that race here store the same value.
  return found;
}

Choice Selector::select(const Work& work, Path path) const {
  const Finalists best = finalists(bucket_of(work.m), path);
  if (work.batch == plain_batch_ && work.sms == sms_)
    return choice_of(best.plain, {best.plain_rows, best.plain_columns}, work);
  return fastest(kernels_, std::array<int, 2>{best.plain, best.plentiful}, work, path);
}

Choice Selector::choice_of(int kernel, Cluster cluster, const Work& work) const {
  if (!is_worth_trying(kernels_[kernel].tile, cluster, work)) cluster = {};
  return {kernel, make_schedule(kernels_[kernel], cluster, work)};
}

bool Selector::is_usual(const Work& work) const {
  return work.sms == sms_ && (grouping_ != Grouping::none || work.batch == plain_batch_);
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
    for (const bool suits_tma : {true, false}) {
      const Finalists best = finalists(bucket, path(suits_tma));
      needed.insert({best.plain, best.plentiful});
    }
  }
  return {needed.begin(), needed.end()};
}

std::vector<Candidate> Selector::rank(const Work& work, Path path) const {
  std::vector<Candidate> candidates;
  for_each_candidate(kernels_, all_of(kernels_), work, path,
                     [&](const Candidate& candidate) { candidates.push_back(candidate); });
  std::ranges::sort(candidates, {}, [](const Candidate& c) {
    return std::tuple(c.estimate.microseconds, c.choice.kernel, c.choice.schedule.cluster.rows,
                      c.choice.schedule.cluster.columns);
  });
  return candidates;
}

}  // namespace tilejit::gemm
