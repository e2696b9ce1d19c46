#include "codegen/ops/gemm/packed/schedule.hpp"

#include <algorithm>

#include "codegen/base/arithmetic.hpp"
#include "codegen/ops/gemm/pipeline/walk.hpp"

namespace tilejit::gemm::packed {
namespace {

/// Decides how many steps of weights a block asks for before the previous kernel has ended. Too
/// many would queue in front of the first loads of `a`, which a block with little to do never makes
/// up for.
void plan_head_start(const Footprint& kernel, const Work& work, int64_t steps, Schedule& schedule) {
  const int step_bytes =
      kernel.loaded_bytes - kernel.tile.m * kernel.tile.k * size_of(kernel.variant.a.dtype());
  // Wider codes take less decoding for each byte, so a block catches up on more of them.
  const bool is_wide = kernel.packing.code_bits() == 8;
  const int most_bytes = (kernel.shape.family.uses_wgmma ? 24 : is_wide ? 208 : 160) * 1024;
  const int64_t share = steps / (is_wide ? 2 : 4);
  const auto ahead =
      static_cast<int>(std::max<int64_t>(std::min<int64_t>(share, most_bytes / step_bytes), 1));
  if (work.constant_weights) schedule.early_steps = std::min(ceil_div(ahead, 2), schedule.stages);
  schedule.prefetch_steps = ahead - schedule.early_steps;
}

}  // namespace

int blocks_in_part(const Footprint& kernel, int64_t k) {
  // A single part leaves out the blocks that are only there to make several equal.
  return static_cast<int>(ceil_div(ceil_div(k, kBlockColumns), kernel.variant.parts));
}

int64_t steps_of_block(const Footprint& kernel, const Schedule& schedule, const Work& work) {
  return schedule.waves * kernel.shape.rounds *
         ceil_div(blocks_in_part(kernel, work.k), kernel.shape.depth);
}

bool can_start_beside(const Footprint& kernel, int64_t steps) {
  return kernel.stages_in_half > 0 && steps < int64_t{2} * kernel.stages_in_half;
}

Schedule make_schedule(const Footprint& kernel, Cluster cluster, const Work& work) {
  Schedule schedule = plan_walk(kernel.tile, cluster, work, kernel.variant.is_grouped());
  const int64_t steps = steps_of_block(kernel, schedule, work);
  // With groups, the host cannot know how many tiles a block gets.
  schedule.stages = kernel.variant.is_grouped()
                        ? kernel.most_stages
                        : static_cast<int>(std::clamp<int64_t>(steps, 2, kernel.most_stages));
  if (work.knows_tiles_early) {
    if (work.constant_weights && can_start_beside(kernel, steps)) {
      schedule.early_steps = schedule.stages = std::min(schedule.stages, kernel.stages_in_half);
    } else {
      plan_head_start(kernel, work, steps, schedule);
    }
  }
  schedule.threads = kernel.shape.threads();
  schedule.shared_bytes = kernel.shared_bytes(schedule.stages);
  return schedule;
}

}  // namespace tilejit::gemm::packed
