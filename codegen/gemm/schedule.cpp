#include "codegen/gemm/schedule.hpp"

#include <algorithm>

#include "codegen/arithmetic.hpp"

namespace tilejit::gemm {
namespace {

/// A band this tall makes a wave of large tiles about square, and its rows of a fit in L2.
constexpr int kBandRows = 2048;

/// Up to this M, time goes to reading b, and a head start on it pays. Above, it delays a.
constexpr int kMostRowsToPrefetchFor = 256;

/// A small-M ring is faster short: its first stage does not wait behind the rest.
constexpr int kShortRingBytes = 160 * 1024;
constexpr int kFewestStages = 4;

/// L2 merges the requests of neighbouring blocks, unless they are multicast. So where the order has
/// little bearing on what L2 holds, neighbours should have the larger unshared operand in common.
bool is_better_by_rows(const Work& work, const Schedule& schedule) {
  if (schedule.waves > 2 || schedule.cluster.shares_a()) return false;
  return (schedule.cluster.shares_b() ? 4 : 1) * work.m > work.n;
}

int stages_for(const Footprint& kernel, int64_t waves, const Work& work) {
  if (kernel.tile.family == Family::general || kernel.is_grouped) return kernel.max_stages;
  int stages = kernel.max_stages;
  if (kernel.tile.family == Family::small_m)
    stages = std::min(std::max(kernel.stages_within(kShortRingBytes), kFewestStages), stages);
  // Stages that would never be filled take time to set up, and room that the next kernel can use.
  return static_cast<int>(std::clamp<int64_t>(waves * ceil_div(work.k, kernel.tile.k), 2, stages));
}

/// Memory delivers only so much to an SM between two kernels. Whatever else has been asked for
/// queues in front of a, and the more work a stage holds, the longer it takes to catch up.
void plan_head_start(const Footprint& kernel, const Work& work, Schedule& schedule) {
  constexpr int kMostBytes = 96 * 1024;
  constexpr int kMostEarlyInRow = 3072;
  constexpr int kMostPrefetchedInRow = 1024;
  const int rows = kernel.matrices * kernel.tile.n;
  const int step_in_row = kernel.tile.k * kernel.element_bytes;
  int early_steps = schedule.stages;
  if (work.m <= kMostRowsToPrefetchFor) {
    const int early_bytes = kernel.tile.family == Family::small_m
                                ? std::min(kMostBytes, kMostEarlyInRow * rows)
                                : kMostBytes / 3;
    early_steps = std::min(ceil_div(early_bytes, rows * step_in_row), schedule.stages);
    const int64_t quarter_of_all =
        std::max<int64_t>(schedule.waves * work.k * kernel.element_bytes / 4, step_in_row);
    const int64_t most_in_row = std::min(kMostBytes / rows, kMostPrefetchedInRow);
    schedule.prefetch_steps = static_cast<int>(std::min(most_in_row, quarter_of_all) / step_in_row);
  }
  if (work.constant_weights) schedule.early_steps = early_steps;
}

}  // namespace

int clusters_at_once(Cluster cluster, int sms) {
  // A cluster lies within one GPC. Those have even numbers of SMs, but larger clusters leave some
  // over.
  const int usable = cluster.size() > 2 ? sms - sms / 11 : sms;
  return usable / cluster.size();
}

Schedule make_schedule(const Footprint& kernel, Cluster cluster, const Work& work) {
  const Tile& tile = kernel.tile;
  const int unit_m = tile.m * cluster.rows;
  const int unit_n = tile.n * cluster.columns;
  Schedule schedule = {.cluster = cluster,
                       .unit_rows = ceil_div(work.m, unit_m),
                       .unit_columns = ceil_div(work.n, unit_n)};
  schedule.units = work.batch * schedule.unit_rows * schedule.unit_columns;
  const int at_once = clusters_at_once(cluster, work.sms);
  schedule.waves = ceil_div(schedule.units, at_once);
  // The smallest grid with that many waves is no slower, and leaves SMs to others.
  schedule.blocks =
      static_cast<int>(ceil_div(schedule.units, schedule.waves)) * schedule.cluster.size();
  // Several general blocks fit on an SM, but only a persistent grid can keep to a budget.
  if (tile.family == Family::general && work.has_whole_gpu) {
    schedule.blocks = static_cast<int>(schedule.units);
  }
  schedule.band = static_cast<int>(std::min<int64_t>(kBandRows / unit_m, schedule.unit_rows));
  if (tile.family != Family::general && is_better_by_rows(work, schedule)) schedule.band = 1;

  schedule.stages = stages_for(kernel, schedule.waves, work);
  if (kernel.is_grouped) {
    // Any group may have more rows than the typical one, and no block knows its weights early.
    schedule.blocks = std::max(schedule.blocks, at_once * schedule.cluster.size());
    schedule.band =
        static_cast<int>(std::min<int64_t>(kBandRows / unit_m, kMaxExtent / schedule.unit_columns));
  } else {
    plan_head_start(kernel, work, schedule);
  }
  return schedule;
}

}  // namespace tilejit::gemm
