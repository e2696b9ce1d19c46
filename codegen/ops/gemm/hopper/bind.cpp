#include "codegen/ops/gemm/hopper/bind.hpp"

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
  bind_schedule(kernel.tile, kernel.starts, schedule, kernel.shared.stage_bytes, arguments);
  launch_with_maps(
      kernel.variant, [&](Side side) { return map_for(side, kernel, schedule.cluster, arguments); },
      {&arguments.params}, launch, launcher);
}

}  // namespace tilejit::gemm::hopper
