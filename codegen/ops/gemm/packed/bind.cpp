#include "codegen/ops/gemm/packed/bind.hpp"

#include "codegen/ops/gemm/packed/schedule.hpp"
#include "templates/gemm/packed/params.cuh"

namespace tilejit::gemm::packed {
namespace {

constexpr int kStripRowBytes = 2 * kStripColumns;

TensorMapSpec map_of_a(const Footprint& kernel, const Matrices& a, Cluster cluster,
                       PackedParams& packed) {
  const int ways = kernel.shape.family.ways;
  const int parts = kernel.variant.parts;
  const int strips = kernel.shape.depth * kBlockColumns / kStripColumns;
  const int64_t part_columns = int64_t{packed.part_blocks} * kBlockColumns;
  packed.map_of_a = a.length % kStripColumns != 0 ? MapOfA::columns
                    : ways > 1 && a.length == parts * part_columns && !cluster.shares_a()
                        ? MapOfA::parts
                        : MapOfA::strips;
  packed.strips_in_box = packed.map_of_a == MapOfA::columns ? 1
                         : cluster.shares_a()               ? strips / 2
                                                            : strips;
  if (a.empty()) return {};

  TensorMapSpec map = map_of(a, {Major::row, kStripColumns, kernel.tile.m, kStripRowBytes});
  const bool has_parts = packed.map_of_a == MapOfA::parts;
  const int64_t width = packed.map_of_a == MapOfA::columns ? a.length : kStripColumns;
  map.rank = 5;
  map.dims = {width, a.lines, (has_parts ? part_columns : a.length) / width, has_parts ? parts : 1,
              map.dims[2]};
  map.strides = {map.strides[0], kStripRowBytes, 2 * part_columns, map.strides[1]};
  map.box = {kStripColumns, kernel.tile.m, packed.strips_in_box, has_parts ? ways : 1, 1};
  return map;
}

TensorMapSpec map_of_weights(const Footprint& kernel, const Matrices& b,
                             const PackedParams& packed) {
  if (packed.part_blocks == 0) return {};
  const int64_t block = kernel.packing.block_bytes();
  const int64_t pieces = pieces_in_block(kernel.packing);
  const int64_t words = block / pieces / 8;
  return {
      .dtype = MapType::u64,
      .rank = 5,
      .address = b.data,
      .dims = {words, packed.part_blocks * pieces, kernel.variant.parts, packed.shape.panels,
               b.batch_stride != 0 ? b.batch : 1},
      .strides = {block / pieces, packed.part_blocks * block, packed.shape.blocks * block,
                  b.batch_stride},
      .box = {words, kernel.shape.depth * pieces, kernel.shape.family.ways, kernel.shape.panels, 1},
      .l2_promotion = 128};
}

}  // namespace

void bind_launch(const Footprint& kernel, Arguments& arguments, const Schedule& schedule,
                 Launch launch, Launcher launcher) {
  const TileStarts starts = {usual_starts(kernel.tile, kernel.variant).rows, kPanelRows};
  bind_schedule(kernel.tile, starts, schedule, kernel.loaded_bytes, arguments);
  GemmParams& params = arguments.params;
  PackedParams packed = {
      packed_shape(kernel.packing, params.n, params.k), blocks_in_part(kernel, params.k), {}, 1};
  const auto map_for = [&](Side side) -> TensorMapSpec {
    const Matrices& matrices = arguments[side];
    if (!kernel.shape.uses_tma) return {};
    if (side == Side::a) return map_of_a(kernel, matrices, schedule.cluster, packed);
    if (side != Side::out) return map_of_weights(kernel, matrices, packed);
    if (!kernel.out_box || !matrices.suits_tma) return {};
    params.out_has_map = true;
    return map_of(matrices, *kernel.out_box);
  };
  launch_with_maps(kernel.variant, map_for, {&params, &packed}, launch, launcher);
}

}  // namespace tilejit::gemm::packed
