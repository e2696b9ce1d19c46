#include "codegen/gemm/bind.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "codegen/arithmetic.hpp"
#include "templates/gemm/params.cuh"

namespace tilejit::gemm {
namespace {

GemmOperand operand_of(const Matrices& matrices) {
  return {matrices.data, matrices.pitch, matrices.batch_stride};
}

/// Where a tile starts so as to end at the edge, or just past it along a contiguous dimension, in
/// which boxes and vectors start at multiples of 16 bytes.
unsigned last_start(int64_t extent, int tile, bool is_contiguous) {
  return static_cast<unsigned>(
      round_up(std::max<int64_t>(extent - tile, 0), is_contiguous ? 8 : 1));
}

TensorMapSpec map_of(const Matrices& matrices, const TmaBox& box) {
  const Tensor lines(
      matrices.data, matrices.dtype,
      {matrices.batch_stride != 0 ? matrices.batch : 1, matrices.lines, matrices.length},
      {matrices.batch_stride, matrices.pitch, 1});
  TensorMapSpec map = tensor_map(lines, Coord{1, box.lines, box.width}, box.swizzle);
  map.l2_promotion = 128;
  return map;
}

}  // namespace

void bind(int kernel, const Footprint& footprint, const Schedule& schedule, const Work& work,
          const CallMatrices& operands, bool overlap, Launcher launcher) {
  if (schedule.units > std::numeric_limits<int>::max()) {
    refuse("gemm: out takes {} tiles, but the most is 2^31; split the batch", schedule.units);
  }
  const Tile& tile = footprint.tile;
  GemmParams params = {
      .a = operand_of(operands.a),
      .b = operand_of(operands.b),
      .out = operand_of(operands.out),
      .m = static_cast<int>(work.m),
      .n = static_cast<int>(work.n),
      .k = static_cast<int>(work.k),
      .grid = {.rows = static_cast<unsigned>(schedule.unit_rows),
               .columns = static_cast<unsigned>(schedule.unit_columns),
               .count = static_cast<unsigned>(schedule.units),
               .band = static_cast<unsigned>(schedule.band),
               .last_m = last_start(work.m, tile.m, footprint.a_box.major == Major::column),
               .last_n = last_start(work.n, tile.n, /*is_contiguous=*/true),
               .share_a = schedule.pairing == Pairing::share_a,
               .share_b = schedule.pairing == Pairing::share_b},
      .stages = schedule.stages,
      .bytes_per_stage = static_cast<unsigned>(footprint.stage_bytes),
      .prefetch_steps = schedule.prefetch_steps,
      .constant_weights = work.constant_weights,
      .b_is_read_once = schedule.band == schedule.unit_rows && operands.b.batch == work.batch,
      .out_has_map = footprint.out_box && operands.out.suits_tma()};
  const std::array<const void*, 4> arguments = {nullptr, nullptr, nullptr, &params};
  Launch launch = {.kernel = kernel,
                   .blocks = schedule.blocks,
                   .threads = footprint.threads,
                   .cluster = schedule.cluster(),
                   .shared_bytes = footprint.shared_bytes(schedule.stages),
                   .overlap = overlap,
                   .arguments = arguments.back()};
  if (tile.family == Family::general) {
    launcher(launch);
    return;
  }

  const auto box_for = [&](TmaBox box, const Matrices& matrices, bool is_shared) {
    if (is_shared) {
      box.lines /= 2;
    } else if (box.major == Major::row && matrices.lines < box.lines) {
      // Rows out of bounds are slow to load, and those left stale instead are never stored.
      const auto left_out = static_cast<int>(box.lines - matrices.lines);
      params.bytes_per_stage -= left_out * tile.k * size_of(matrices.dtype);
      box.lines -= left_out;
    }
    return box;
  };
  const TmaBox a_box = box_for(footprint.a_box, operands.a, params.grid.share_a);
  const TmaBox b_box = box_for(footprint.b_box, operands.b, params.grid.share_b);
  const std::array maps = {
      map_of(operands.a, a_box), map_of(operands.b, b_box),
      params.out_has_map ? map_of(operands.out, *footprint.out_box) : TensorMapSpec{}};
  launch.maps = maps;
  launch.arguments = arguments;
  launcher(launch);
}

}  // namespace tilejit::gemm
