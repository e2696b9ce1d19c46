#include "codegen/gemm/bind.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "codegen/arithmetic.hpp"
#include "codegen/gemm/tables.hpp"
#include "codegen/layout/map_type.hpp"

namespace tilejit::gemm {
namespace {

GemmOperand operand_of(const Matrices& matrices) {
  return {matrices.data, matrices.pitch, matrices.batch_stride};
}

/// Where a tile starts so as to end at the edge, or just past it if it must start at a multiple of
/// some run, as boxes and vectors must along a contiguous dimension.
unsigned last_start(int64_t extent, int tile, int run) {
  return static_cast<unsigned>(round_up(std::max<int64_t>(extent - tile, 0), run));
}

ClusterShape shape_of(Cluster cluster) {
  const auto log2 = [](unsigned count) { return static_cast<unsigned>(std::countr_zero(count)); };
  return {log2(cluster.rows), log2(cluster.size()), cluster.shares_a(), cluster.shares_b()};
}

UnitGrid grid_of(const Binding& binding, bool tiles_may_overlap) {
  const Footprint& footprint = binding.footprint;
  const Schedule& schedule = binding.schedule;
  const Tile& tile = footprint.tile;
  const int64_t m = binding.operands.out.lines;
  // A warp sums the units of 32 groups in 32 bits.
  const int64_t units =
      footprint.is_grouped ? 32 * ceil_div(m, tile.m) * schedule.unit_columns : schedule.units;
  if (std::max(units, schedule.units) > std::numeric_limits<int>::max()) {
    refuse("gemm: out may take {} tiles, but the most is 2^31; split the batch",
           std::max(units, schedule.units));
  }
  const int row_run = !tiles_may_overlap || footprint.is_grouped ? tile.m
                      : footprint.a_box.major == Major::column   ? 8
                                                                 : 1;
  return {.rows = static_cast<unsigned>(schedule.unit_rows),
          .columns = static_cast<unsigned>(schedule.unit_columns),
          .count = static_cast<unsigned>(schedule.units),
          .band = static_cast<unsigned>(schedule.band),
          .last_m = last_start(m, tile.m, row_run),
          .last_n =
              last_start(binding.work.n, tile.n, tiles_may_overlap ? footprint.column_run : tile.n),
          .cluster = shape_of(schedule.cluster)};
}

GemmParams params_of(const Binding& binding) {
  const auto& [problem, variant, call, operands, work, kernel, footprint, schedule] = binding;
  GemmParams params = {};
  params.a = operand_of(operands.a);
  params.b[0] = operand_of(operands.b);
  params.b[1] = operand_of(operands.b_up);
  params.out = operand_of(operands.out);
  params.m = static_cast<int>(operands.out.lines);
  params.n = static_cast<int>(work.n);
  params.k = static_cast<int>(work.k);
  bind_tables(problem, variant, call, params);
  params.grid = grid_of(binding, !is_in_place(params));
  if (variant.is_grouped()) {
    const Tensor& routing =
        call.tensor(variant.grouping == Grouping::sorted ? "offsets" : "counts");
    params.routing = static_cast<const int*>(routing.data());
    params.groups = static_cast<int>(problem.groups);
  }
  params.stages = schedule.stages;
  params.bytes_per_stage = footprint.stage_bytes;
  params.early_steps = schedule.early_steps;
  params.prefetch_steps = schedule.prefetch_steps;
  params.b_is_read_once = schedule.band >= schedule.unit_rows && operands.b.batch >= work.batch;
  params.out_has_map = footprint.out_box && operands.out.suits_tma();
  return params;
}

TensorMapSpec map_of(const Matrices& matrices, const TmaBox& box) {
  if (matrices.empty()) return {};
  const int size = size_of(matrices.dtype);
  return {
      .dtype = map_type_of(matrices.dtype),
      .rank = 3,
      .address = matrices.data,
      .dims = {matrices.length, matrices.lines, matrices.batch_stride != 0 ? matrices.batch : 1},
      .strides = {matrices.pitch * size, matrices.batch_stride * size},
      .box = {box.width, box.lines, 1},
      .swizzle = box.swizzle,
      .l2_promotion = 128};
}

}  // namespace

void bind(const Binding& binding, Launcher launcher) {
  const Footprint& footprint = binding.footprint;
  const CallMatrices& operands = binding.operands;
  const Cluster cluster = binding.schedule.cluster;
  GemmParams params = params_of(binding);
  const std::array<const void*, 5> arguments = {nullptr, nullptr, nullptr, nullptr, &params};
  Launch launch = {.kernel = binding.kernel,
                   .blocks = binding.schedule.blocks,
                   .threads = footprint.threads,
                   .cluster = cluster.size(),
                   .shared_bytes = footprint.shared_bytes(binding.schedule.stages),
                   .overlap = binding.call.options.overlap,
                   .arguments = arguments.back()};
  if (footprint.tile.family == Family::general) {
    launcher(launch);
    return;
  }

  const auto input_map = [&](const Matrices& matrices, TmaBox box, bool is_shared) {
    if (is_shared) {
      box.lines /= 2;
    } else if (box.major == Major::row && matrices.lines < box.lines) {
      // Rows out of bounds are slow to load, and those left stale instead are never stored.
      const auto left_out = static_cast<int>(box.lines - matrices.lines);
      params.bytes_per_stage -= left_out * footprint.tile.k * footprint.element_bytes;
      box.lines -= left_out;
    }
    return map_of(matrices, box);
  };
  const std::array maps = {
      input_map(operands.a, footprint.a_box, cluster.shares_a()),
      input_map(operands.b, footprint.b_box, cluster.shares_b()),
      params.out_has_map ? map_of(operands.out, *footprint.out_box) : TensorMapSpec{},
      footprint.matrices > 1 ? input_map(operands.b_up, footprint.b_box, cluster.shares_b())
                             : TensorMapSpec{}};
  launch.maps = llvm::ArrayRef<TensorMapSpec>(maps).take_front(2 + footprint.matrices);
  launch.arguments = llvm::ArrayRef<const void*>(arguments).take_back(launch.maps.size() + 1);
  launcher(launch);
}

}  // namespace tilejit::gemm
