#include "codegen/ops/gemm/hopper/specs.hpp"

#include <algorithm>

namespace tilejit::gemm::hopper {
namespace {

/// The swizzle of 128 bytes repeats after this many, and works on addresses.
constexpr int kTileAlignment = 1024;

constexpr int kFewestOutBuffers = 2;
constexpr int kLeastOutBytes = 2048;  ///< Of a warp's buffers, if there is room.

Distribution accumulator_of(const Tile& tile, int slabs) {
  const Distribution sums = wgmma_accumulator(wide_of(tile), warpgroups_of(tile), slabs);
  return is_swapped(tile) ? transposed(sums) : sums;
}

OutputChunk output_chunk(const Tile& tile, const Variant& variant) {
  if (is_swapped(tile)) return transposed_chunk(tile.m, variant.out.dtype());
  // The tallest tiles get narrower chunks, or their block scales would cost them the fourth stage.
  const int bytes =
      variant.b.has_block_scales() && tile.m == 256 && !variant.out.is_scaled() ? 64 : 128;
  return upright_chunk(tile.n, variant.out.dtype(), bytes);
}

/// wgmma reads whole slabs of 64 rows, even from a tile that has fewer.
int bytes_read_past(const SharedTile& tile) {
  const auto rows = static_cast<int>(tile.extents().row());
  const int missing = round_up(rows, kSlabRows) - rows;
  const TmaBox box = tma_box(tile);
  const MatrixDescriptor descriptor = wgmma_descriptor(tile);
  return box.major == Major::row ? missing / 8 * descriptor.stride_bytes
                                 : missing / box.width * descriptor.leading_bytes;
}

/// Makes room for as many stages as fit. What they leave may go to more buffers for small chunks.
void lay_out_shared_memory(const TileSpecs& specs, int room, Footprint& kernel) {
  SharedLayout& shared = kernel.shared;
  const int buffer_bytes = specs.chunk ? specs.chunk->tile.bytes() : 0;
  const auto fits = [&](int stages, int out_buffers) {
    shared.out_buffers =
        round_up(SharedLayout::kScales + stages * specs.stage.scale_bytes(), kTileAlignment);
    shared.stages = shared.out_buffers + kernel.warps.consumers * out_buffers * buffer_bytes;
    return shared.bytes_with(stages) <= room;
  };
  shared.stage_bytes = specs.stage.tile_bytes();
  if (kernel.is_small_m) shared.tail_bytes = bytes_read_past(specs.stage.b);
  kernel.most_stages = kMostStages;
  while (!fits(kernel.most_stages, kFewestOutBuffers)) --kernel.most_stages;
  kernel.out_buffers = specs.chunk ? std::max(kLeastOutBytes / buffer_bytes, kFewestOutBuffers) : 0;
  while (!fits(kernel.most_stages, kernel.out_buffers)) --kernel.out_buffers;
}

}  // namespace

TileSpecs::TileSpecs(const Tile& tile, const Variant& variant)
    : stage(tile, variant),
      slabs(slabs_of(tile) / warpgroups_of(tile)),
      accumulator(accumulator_of(tile, slabs)) {
  // Four lanes hold 32 bytes of an f32 row, which is a whole sector, so f32 needs no staging.
  if (tile.family != kSmallM && variant.out.element.bits < 32) chunk = output_chunk(tile, variant);
  if (!sums_in_parts(variant)) return;

  const auto slots = static_cast<int>(accumulator.slots());
  const int spare =
      tile.family == kSmallM ? 64 : std::min(kMostSlotsInAll - variant.matrices * slots, 96);
  wgmmas_across = slots / slabs > spare ? 2 : 1;
  const int wgmmas = slabs * wgmmas_across;
  // Each factor is a power of two, so a stage is still a whole number of rounds after halving.
  partials_in_flight = tile.k / kPartialSumDepth * variant.matrices * wgmmas;
  while (partials_in_flight * slots / wgmmas > spare) partials_in_flight /= 2;
}

Footprint::Footprint(const Tile& of, const Variant& kind, const Target& target)
    : tile(of), variant(kind), starts(usual_starts(of, kind)) {
  const TileSpecs specs(tile, variant);
  wgmmas_across = specs.wgmmas_across;
  partials_in_flight = specs.partials_in_flight;
  a_box = tma_box(specs.stage.a);
  b_box = tma_box(specs.stage.b);
  if (specs.chunk) {
    out_box = tma_box(specs.chunk->tile);
    chunks = specs.slabs * static_cast<int>(ceil_div(specs.accumulator.slots() / specs.slabs,
                                                     specs.chunk->registers.slots()));
  }
  if (specs.stage.b_scales) starts.columns = scale_run = specs.stage.b_scales->run;
  if (variant.out.is_scaled()) starts.columns = variant.out.block.columns;

  warps.consumers = static_cast<int>(specs.accumulator.threads() / 32);
  lay_out_shared_memory(specs, target.shared_bytes(), *this);
  const bool has_spare_registers = specs.accumulator.slots() <= kMostSumSlots;
  holds_chunks = has_spare_registers && !variant.has_scales() && chunks > out_buffers;
  // A block of two consumer warpgroups and any producer gets 168 registers a thread. That is enough
  // for up to 128 sums and nothing else. Any other such kernel has to borrow the producers'.
  warps.lends_registers = !is_small_m && warps.consumers == 8 &&
                          (!variant.is_plain() || holds_chunks || !has_spare_registers);
  warps.producers = warps.lends_registers ? 4 : specs.stage.scale_bytes() > 0 ? 2 : 1;
}

Specs specs_of(const Footprint& kernel) {
  const TileSpecs tiles(kernel.tile, kernel.variant);
  const SharedLayout& shared = kernel.shared;
  const int stages = kernel.most_stages;
  const int chunk_bytes = tiles.chunk ? tiles.chunk->tile.bytes() : 0;
  Specs specs = {tiles.stage, tiles.accumulator, stages};
  specs.regions = {
      {"barriers", 0, stages * kBarrierPitch, kBarrierBytes},
      {"scales", SharedLayout::kScales, stages * tiles.stage.scale_bytes(), 4},
      {"output", shared.out_buffers, kernel.warps.consumers * kernel.out_buffers * chunk_bytes,
       kTileAlignment},
      {"stages", shared.stages, stages * shared.stage_bytes + shared.tail_bytes, kTileAlignment}};
  if (!tiles.chunk) return specs;
  // A quantised chunk is written by plain stores of two neighbouring elements.
  specs.accesses = {kernel.variant.out.is_scaled()
                        ? SharedAccess{"quantised chunk", tiles.chunk->tile,
                                       index_map(tiles.chunk->registers), 2, 2}
                        : SharedAccess{"stmatrix", tiles.chunk->tile, tiles.chunk->addresses()}};
  return specs;
}

}  // namespace tilejit::gemm::hopper
