#include "codegen/ops/gemm/hopper/schedule.hpp"

#include <algorithm>

namespace tilejit::gemm::hopper {
namespace {

/// Up to this M most of the time goes to reading b, so a head start on b pays. For a larger M it
/// would only delay a.
constexpr int kMostRowsToPrefetchFor = 256;

/// At small M a short ring is faster, since its first stage has fewer loads to compete with.
constexpr int kShortRingBytes = 160 * 1024;
constexpr int kFewestStages = 4;

/// L2 merges the requests that neighbouring blocks make for one tile, unless those are multicast.
/// With one or two waves the order hardly changes what L2 holds. Then neighbours should have in
/// common whichever operand is larger, of those that are not multicast.
bool is_better_by_rows(const Work& work, const Schedule& schedule) {
  if (schedule.waves > 2 || schedule.cluster.shares_a()) return false;
  return (schedule.cluster.shares_b() ? 4 : 1) * work.m > work.n;
}

int stages_for(const Footprint& kernel, int64_t waves, const Work& work) {
  int stages = kernel.most_stages;
  if (kernel.is_small_m) {
    const int short_ring =
        (kShortRingBytes - kernel.shared.bytes_with(0)) / kernel.shared.stage_bytes;
    stages = std::min(std::max(short_ring, kFewestStages), stages);
  }
  // Stages that would never be filled take time to set up, and room that the next kernel can use.
  return static_cast<int>(std::clamp<int64_t>(waves * ceil_div(work.k, kernel.tile.k), 2, stages));
}

/// Decides how much of b a block asks for before the previous kernel has ended. Memory can deliver
/// only so much to an SM in that time. Any more would queue in front of the first loads of a, and
/// the more work a stage holds, the longer the block then takes to catch up.
void plan_head_start(const Footprint& kernel, const Work& work, Schedule& schedule) {
  constexpr int kMostBytes = 96 * 1024;
  constexpr int kMostEarlyInRow = 3072;
  constexpr int kMostPrefetchedInRow = 1024;
  const int rows = kernel.variant.matrices * kernel.tile.n;
  const auto step_in_row = static_cast<int>(kernel.b_bytes(kernel.tile.k));
  int early_steps = schedule.stages;
  if (work.m <= kMostRowsToPrefetchFor) {
    const int early_bytes =
        kernel.is_small_m ? std::min(kMostBytes, kMostEarlyInRow * rows) : kMostBytes / 3;
    early_steps = std::min(ceil_div(early_bytes, rows * step_in_row), schedule.stages);
    const int64_t quarter_of_all =
        std::max<int64_t>(schedule.waves * kernel.b_bytes(work.k) / 4, step_in_row);
    const int64_t most_in_row = std::min(kMostBytes / rows, kMostPrefetchedInRow);
    schedule.prefetch_steps = static_cast<int>(std::min(most_in_row, quarter_of_all) / step_in_row);
  }
  if (work.constant_weights) schedule.early_steps = early_steps;
}

}  // namespace

Schedule make_schedule(const Footprint& kernel, Cluster cluster, const Work& work) {
  Schedule schedule = plan_walk(kernel.tile, cluster, work, kernel.variant.is_grouped());
  // With groups, the host cannot know how many tiles a block gets.
  schedule.stages = kernel.most_stages;
  if (!kernel.variant.is_grouped()) {
    if (is_better_by_rows(work, schedule)) schedule.band = 1;
    schedule.stages = stages_for(kernel, schedule.waves, work);
  }
  if (work.knows_tiles_early) plan_head_start(kernel, work, schedule);
  schedule.threads = kernel.warps.threads();
  schedule.shared_bytes = kernel.shared.bytes_with(schedule.stages);
  return schedule;
}

}  // namespace tilejit::gemm::hopper
