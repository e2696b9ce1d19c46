#include "codegen/ops/gemm/hopper/bind.hpp"

#include <array>

namespace tilejit::gemm::hopper {
namespace {

/// Takes from `bytes_per_stage` whatever the map's box leaves out of the stage.
TensorMapSpec input_map(const Matrices& matrices, TmaBox box, bool is_multicast,
                        int64_t bytes_in_row, unsigned& bytes_per_stage) {
  if (is_multicast) {
    box.lines /= 2;
  } else if (box.major == Major::row && matrices.lines < box.lines) {
    // Rows that are out of bounds are slow to load, so the box stops short of them. Shared memory
    // then holds stale values in those rows, but their results are never stored.
    bytes_per_stage -= (box.lines - matrices.lines) * bytes_in_row;
    box.lines = static_cast<int>(matrices.lines);
  }
  return map_of(matrices, box);
}

TensorMapSpec map_for(Side side, const Footprint& kernel, Cluster cluster, Arguments& arguments) {
  const Matrices& matrices = arguments[side];
  GemmParams& params = arguments.params;
  if (side == Side::out) {
    if (!kernel.out_box || !matrices.suits_tma) return {};
    params.out_has_map = true;
    return map_of(matrices, *kernel.out_box);
  }
  const int k = kernel.tile.k;
  return side == Side::a ? input_map(matrices, kernel.a_box, cluster.shares_a(), kernel.a_bytes(k),
                                     params.bytes_per_stage)
                         : input_map(matrices, kernel.b_box, cluster.shares_b(), kernel.b_bytes(k),
                                     params.bytes_per_stage);
}

}  // namespace

void bind_launch(const Footprint& kernel, Arguments& arguments, const Schedule& schedule,
                 Launch launch, Launcher launcher) {
  GemmParams& params = arguments.params;
  params.grid = grid_of(kernel.tile, kernel.starts, schedule, arguments);
  params.stages = schedule.stages;
  params.bytes_per_stage = kernel.shared.stage_bytes;
  params.early_steps = schedule.early_steps;
  params.prefetch_steps = schedule.prefetch_steps;
  params.b_is_read_once = reads_weights_once(schedule, arguments);

  llvm::SmallVector<TensorMapSpec, kSides> maps;
  for (const MapArgument& map : map_arguments(kernel.variant))
    maps.push_back(map_for(map.side, kernel, schedule.cluster, arguments));
  std::array<const void*, kSides + 1> pointers{};
  pointers[maps.size()] = &params;
  launch.maps = maps;
  launch.arguments = {pointers.data(), maps.size() + 1};
  launcher(launch);
}

}  // namespace tilejit::gemm::hopper
