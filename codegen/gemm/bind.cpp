#include "codegen/gemm/bind.hpp"

#include <array>
#include <limits>

#include "codegen/layout/map_type.hpp"
#include "codegen/refuse.hpp"
#include "templates/gemm/params.cuh"

namespace tilejit::gemm {
namespace {

GemmOperand operand_of(const Matrices& matrices) {
  return {matrices.data, matrices.pitch, matrices.batch_stride};
}

TensorMapSpec map_of(const Matrices& matrices, const TmaBox& box, int promotion) {
  const int size = size_of(matrices.dtype);
  const bool is_batched = matrices.batch_stride != 0;
  return {.dtype = map_type_of(matrices.dtype),
          .rank = 3,
          .address = matrices.data,
          .dims = {matrices.length, matrices.lines, is_batched ? matrices.batch : 1},
          .strides = {matrices.pitch * size,
                      (is_batched ? matrices.batch_stride : matrices.pitch) * size},
          .box = {box.width, box.lines, 1},
          .swizzle = box.swizzle,
          .l2_promotion = promotion};
}

}  // namespace

void bind(int kernel, const Footprint& footprint, const Schedule& schedule, const Work& work,
          const Operands& operands, const LaunchOptions& options, Launcher launcher) {
  if (schedule.units > std::numeric_limits<int>::max()) {
    refuse("gemm: out takes {} tiles, but the most is 2^31; split the batch", schedule.units);
  }
  GemmParams params = {.a = operand_of(operands.a),
                       .b = operand_of(operands.b),
                       .out = operand_of(operands.out),
                       .m = static_cast<int>(work.m),
                       .n = static_cast<int>(work.n),
                       .k = static_cast<int>(work.k),
                       .grid = {.rows = static_cast<unsigned>(schedule.unit_rows),
                                .columns = static_cast<unsigned>(schedule.unit_columns),
                                .count = static_cast<unsigned>(schedule.units),
                                .band = static_cast<unsigned>(schedule.band),
                                .share_a = schedule.pairing == Pairing::share_a,
                                .share_b = schedule.pairing == Pairing::share_b},
                       .stages = schedule.stages,
                       .bytes_per_stage = static_cast<unsigned>(footprint.stage_bytes),
                       .constant_weights = options.constant_weights && options.overlap,
                       .out_has_map = footprint.out_box && operands.out.suits_tma(),
                       .x_flags = schedule.x_flags,
                       .x_prefetch = options.constant_weights ? schedule.x_prefetch : 0};
  const void* const argument = &params;
  Launch launch = {.kernel = kernel,
                   .blocks = schedule.blocks,
                   .threads = footprint.threads,
                   .cluster = schedule.cluster(),
                   .shared_bytes = footprint.shared_bytes(schedule.stages),
                   .overlap = options.overlap,
                   .arguments = argument};
  if (footprint.tile.family == Family::general) return launcher(launch);

  TmaBox a_box = footprint.a_box;
  TmaBox b_box = footprint.b_box;
  if (params.grid.share_b) b_box.lines /= 2;
  if (params.grid.share_a) {
    a_box.lines /= 2;
  } else if (a_box.major == Major::row && work.m < a_box.lines) {
    // A box that hangs over the edge is slower to load, and the rows left stale are never stored.
    params.bytes_per_stage -= (a_box.lines - params.m) * footprint.tile.k * size_of(operands.a.dtype);
    a_box.lines = params.m;
  }
  const std::array maps = {map_of(operands.a, a_box, schedule.x_promotion), map_of(operands.b, b_box, schedule.x_promotion),
                           params.out_has_map ? map_of(operands.out, *footprint.out_box, 0)
                                              : TensorMapSpec{}};
  launch.maps = maps;
  launcher(launch);
}

}  // namespace tilejit::gemm
