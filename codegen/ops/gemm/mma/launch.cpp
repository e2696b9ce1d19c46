#include "codegen/ops/gemm/mma/launch.hpp"

#include <algorithm>

namespace tilejit::gemm::mma {

Schedule make_schedule(const Footprint& kernel, Cluster cluster, const Work& work) {
  Schedule schedule = plan_walk(kernel.tile, cluster, work, kernel.variant.is_grouped());
  // The hardware hands each unit to the first SM that has room. Only an SM budget needs a
  // persistent grid, and groups, whose units the host cannot count.
  if (work.has_whole_gpu) {
    const int at_once = kernel.variant.is_grouped() ? work.sms * kernel.blocks_on_sm : 0;
    schedule.blocks = std::max({schedule.blocks, at_once, static_cast<int>(schedule.units)});
  }
  schedule.threads = 32 * kernel.warps();
  schedule.stages = kernel.stages;
  schedule.shared_bytes = kernel.shared_bytes;
  if (kernel.can_overlap && kernel.is_swapped && work.knows_tiles_early)
    schedule.prefetch_steps = kernel.stages - 1;
  return schedule;
}

void bind_launch(const Footprint& kernel, Arguments& arguments, const Schedule& schedule,
                 Launch launch, Launcher launcher) {
  arguments.params.grid = grid_of(kernel.tile, kernel.starts, schedule, arguments);
  arguments.params.prefetch_steps = launch.overlap ? schedule.prefetch_steps : 0;
  const void* params = &arguments.params;
  launch.arguments = params;
  launcher(launch);
}

}  // namespace tilejit::gemm::mma
