#include "codegen/ops/gemm/packed/bind.hpp"

#include <array>

#include "codegen/ops/gemm/packed/schedule.hpp"
#include "codegen/ops/gemm/pipeline/walk.hpp"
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
  GemmParams& params = arguments.params;
  const TileStarts starts = {usual_starts(kernel.tile, kernel.variant).rows, kPanelRows};
  params.grid = grid_of(kernel.tile, starts, schedule, arguments);
  params.stages = schedule.stages;
  params.bytes_per_stage = kernel.loaded_bytes;
  params.early_steps = schedule.early_steps;
  params.prefetch_steps = schedule.prefetch_steps;
  params.b_is_read_once = reads_weights_once(schedule, arguments);
  params.out_has_map = kernel.out_box && arguments[Side::out].suits_tma;

  PackedParams packed = {
      packed_shape(kernel.packing, params.n, params.k), blocks_in_part(kernel, params.k), {}, 1};
  llvm::SmallVector<TensorMapSpec, kSides> maps;
  for (const auto& [side, name] : map_arguments(kernel.variant)) {
    const Matrices& matrices = arguments[side];
    maps.push_back(!kernel.uses_tma    ? TensorMapSpec{}
                   : side == Side::a   ? map_of_a(kernel, matrices, schedule.cluster, packed)
                   : side != Side::out ? map_of_weights(kernel, matrices, packed)
                   : kernel.out_box && params.out_has_map ? map_of(matrices, *kernel.out_box)
                                                          : TensorMapSpec{});
  }
  std::array<const void*, kSides + 2> pointers{};
  pointers[maps.size()] = &params;
  pointers[maps.size() + 1] = &packed;
  launch.maps = maps;
  launch.arguments = {pointers.data(), maps.size() + 2};
  launcher(launch);
}

}  // namespace tilejit::gemm::packed
