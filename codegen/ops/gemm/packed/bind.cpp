#include "codegen/ops/gemm/packed/bind.hpp"

#include <algorithm>
#include <array>

#include "codegen/base/arithmetic.hpp"
#include "codegen/ops/gemm/pipeline/walk.hpp"
#include "templates/gemm/packed/params.cuh"

namespace tilejit::gemm::packed {
namespace {

constexpr int kSliceColumns = 64;
constexpr int kSliceRowBytes = 2 * kSliceColumns;

int knob(const char* name, int usual) {
  const char* v = getenv(name);
  return v ? atoi(v) : usual;
}

/// A single part leaves out the blocks that are only there to make several equal.
int blocks_in_part(const Footprint& kernel, int64_t k) {
  const int parts = kernel.variant.parts;
  return parts == 1 ? static_cast<int>(ceil_div(k, kBlockColumns))
                    : packed_shape(kernel.packing, 0, k).blocks / parts;
}

/// One box covers a way's whole share of a stage if it can, or half of that if it is multicast.
TensorMapSpec map_of_a(const Footprint& kernel, const Matrices& a, Cluster cluster,
                       GemmParams& params, PackedParams& packed) {
  const int slices = kernel.shape.depth * kBlockColumns / kSliceColumns;
  // Rows that are out of bounds are slow to load, so a box of one slice stops short of them.
  // Shared memory then holds stale values in those rows, but their results are never stored.
  const bool is_short =
      a.lines < kernel.tile.m && (kernel.shape.family.uses_wgmma || knob("K_SHORT", 0));
  const int lines = is_short ? static_cast<int>(a.lines) : kernel.tile.m;
  params.bytes_per_stage -=
      (kernel.tile.m - lines) * kernel.shape.family.ways * slices * kSliceRowBytes;
  packed.map_has_slices = !is_short && a.length % kSliceColumns == 0;
  packed.slices_in_box = !packed.map_has_slices ? 1 : cluster.shares_a() ? slices / 2 : slices;

  TensorMapSpec map = map_of(a, {Major::row, kSliceColumns, lines, kSliceRowBytes});
  if (a.empty()) return map;
  map.rank = 4;
  map.dims = {packed.map_has_slices ? kSliceColumns : a.length, a.lines,
              packed.map_has_slices ? a.length / kSliceColumns : 1, map.dims[2]};
  map.strides = {map.strides[0], kSliceRowBytes, map.strides[1]};
  map.box = {kSliceColumns, lines, packed.slices_in_box, 1};
  return map;
}

}  // namespace

int64_t steps_in_part(const Footprint& kernel, int64_t k) {
  return ceil_div(blocks_in_part(kernel, k), kernel.shape.depth);
}

Schedule make_schedule(const Footprint& kernel, Cluster cluster, const Work& work) {
  Schedule schedule = plan_walk(kernel.tile, cluster, work, kernel.variant.is_grouped());
  schedule.stages = kernel.most_stages;
  // With groups, a block learns its tiles only after the wait, so nothing can be planned for them.
  if (!kernel.variant.is_grouped()) {
    const int64_t steps = schedule.waves * kernel.shape.rounds * steps_in_part(kernel, work.k);
    const int most =
        kernel.stages_in_half > 0 && knob("K_HALF", 1) ? kernel.stages_in_half : kernel.most_stages;
    schedule.stages = static_cast<int>(std::clamp<int64_t>(steps, 2, most));
    const int step_bytes = kernel.loaded_bytes - kernel.tile.m * kernel.tile.k * 2;
    if (work.constant_weights)
      schedule.early_steps =
          std::min(schedule.stages, ceil_div(1024 * knob("K_EARLY", 96), step_bytes));
    if (work.m <= 256) schedule.prefetch_steps = ceil_div(1024 * knob("K_AHEAD", 64), step_bytes);
  }
  schedule.threads = kernel.shape.threads();
  schedule.shared_bytes = kernel.shared_bytes(schedule.stages);
  return schedule;
}

void bind_launch(const Footprint& kernel, Arguments& arguments, const Schedule& schedule,
                 Launch launch, Launcher launcher) {
  GemmParams& params = arguments.params;
  const TileStarts starts = {usual_starts(kernel.tile, kernel.variant).rows, kStripRows};
  params.grid = grid_of(kernel.tile, starts, schedule, arguments);
  params.stages = schedule.stages;
  params.bytes_per_stage = kernel.loaded_bytes;
  params.early_steps = schedule.early_steps;
  params.prefetch_steps = schedule.prefetch_steps;
  params.b_is_read_once = reads_weights_once(schedule, arguments);
  params.out_has_map = kernel.out_box && arguments[Side::out].suits_tma;

  PackedParams packed = {packed_shape(kernel.packing, params.n, params.k),
                         blocks_in_part(kernel, params.k), 1, false};
  const std::array maps = {map_of_a(kernel, arguments[Side::a], schedule.cluster, params, packed),
                           kernel.out_box && params.out_has_map
                               ? map_of(arguments[Side::out], *kernel.out_box)
                               : TensorMapSpec{}};
  const std::array<const void*, 4> pointers = {nullptr, nullptr, &params, &packed};
  launch.maps = maps;
  launch.arguments = pointers;
  launcher(launch);
}

}  // namespace tilejit::gemm::packed
