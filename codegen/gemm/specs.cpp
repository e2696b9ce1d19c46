#include "codegen/gemm/specs.hpp"

#include <algorithm>
#include <numeric>

#include "codegen/arithmetic.hpp"
#include "templates/gemm/params.cuh"

namespace tilejit::gemm {
namespace {

constexpr int kWgmmaRows = 64;
constexpr int kMostStages = kBarrierBytes / 16;
constexpr int kTileAlignment = 1024;

/// Of a thread's registers, those that sums may take if there is nothing else to hold, and those
/// that leave room for FP8 pieces, a formula's inputs or held chunks.
constexpr int kMostSlotsInAll = 192;
constexpr int kMostSumSlots = 128;

constexpr int kFewestOutBuffers = 2;
constexpr int kLeastOutBytes = 2048;  ///< Of a warp's buffers, if there is room.

int warpgroups_of(const Tile& tile) { return std::min(ceil_div(tile.tall(), kWgmmaRows), 2); }

MmaGrid mma_grid(const Tile& tile) {
  const MatrixCoord warps = tile.m == 16 ? MatrixCoord(1, 4) : MatrixCoord(2, tile.n / 32);
  return {warps, MatrixCoord(tile.m, tile.n) / (warps * MatrixCoord(16, 8))};
}

/// A warp has 16 rows of each slab, which are columns of the output if the operands are swapped.
OutputChunk output_chunk(const Tile& tile, const Variant& variant) {
  constexpr int kWarpRows = kWgmmaRows / 4;
  const DType dtype = variant.out_dtype;
  // The block scales of the tallest tiles would otherwise cost them their fourth stage.
  const int bytes = variant.has_block_scales() && tile.m == 256 && !is_fp8(dtype) ? 64 : 128;
  // A swizzle is a power of two wide, but any number of lines long.
  const int length = tile.is_swapped() && tile.m % 48 == 0 && tile.m % 64 != 0
                         ? 48
                         : std::gcd(tile.wide(), bytes / size_of(dtype));
  const Distribution registers =
      wgmma_accumulator(tile.wide()).slice({0, 0}, {-1, length}).distribution;
  if (tile.is_swapped())
    return {SharedTile::swizzled(dtype, {length, kWarpRows}, Major::row), transposed(registers),
            Major::column};
  return {SharedTile::swizzled(dtype, {kWarpRows, length}, Major::row), registers, Major::row};
}

/// wgmma reads whole slabs of 64 rows, even from a tile that has fewer.
int bytes_read_past(const SharedTile& tile) {
  const auto rows = static_cast<int>(tile.extents().row());
  const int missing = round_up(rows, kWgmmaRows) - rows;
  const TmaBox box = tma_box(tile);
  const MatrixDescriptor descriptor = wgmma_descriptor(tile);
  return box.major == Major::row ? missing / 8 * descriptor.stride_bytes
                                 : missing / box.width * descriptor.leading_bytes;
}

void plan_pieces(const Tile& tile, const Variant& variant, Specs& specs) {
  const auto slots = static_cast<int>(specs.accumulator.slots());
  const int spare = tile.family == Family::small_m
                        ? 64
                        : std::min(kMostSlotsInAll - variant.matrices * slots, 96);
  specs.strips = slots / specs.slabs > spare ? 2 : 1;
  const int parts = specs.slabs * specs.strips;
  // Each count is a power of two, so halving keeps whole rounds in a stage.
  specs.pieces_in_flight = tile.k / kScaleBlock * variant.matrices * parts;
  while (specs.pieces_in_flight * slots / parts > spare) specs.pieces_in_flight /= 2;
}

Specs tiles_of(const Tile& tile, const Variant& variant) {
  const SharedTile a = SharedTile::swizzled(variant.dtype, {tile.m, tile.k}, variant.a_major);
  const SharedTile b = SharedTile::swizzled(variant.b_dtype, {tile.n, tile.k}, variant.b_major);
  if (tile.family == Family::general) {
    return {a, b, mma_accumulator(mma_grid(tile)), std::nullopt, mma_grid(tile)};
  }
  const int warpgroups = warpgroups_of(tile);
  const int slabs = ceil_div(tile.tall(), kWgmmaRows) / warpgroups;
  const Distribution sums = wgmma_accumulator(tile.wide(), warpgroups, slabs);
  // An f32 accumulator fills 32-byte sectors as it is, so f32 needs no staging.
  std::optional<OutputChunk> chunk;
  if (tile.family != Family::small_m && variant.out_dtype != DType::f32)
    chunk = output_chunk(tile, variant);
  return {a, b, tile.is_swapped() ? transposed(sums) : sums, chunk, {}, slabs};
}

/// As `StageScales` in templates/gemm/block_scales.cuh.
int scale_bytes_in_stage(const Tile& tile, const Variant& variant) {
  const int in_block = tile.m + variant.matrices * tile.n / scale_run(tile);
  return variant.has_block_scales() ? 4 * tile.k / kScaleBlock * in_block : 0;
}

/// Stages come first, and what they leave may go to more buffers for small chunks.
void lay_out_shared_memory(const Specs& specs, const Variant& variant, Footprint& footprint) {
  const auto consumer_warps = static_cast<int>(specs.accumulator.threads() / 32);
  const int buffer_bytes = specs.chunk ? specs.chunk->tile.bytes() : 0;
  const auto fits = [&](int stages, int out_buffers) {
    const int scale_bytes = stages * scale_bytes_in_stage(footprint.tile, variant);
    footprint.out_offset = round_up(kBarrierBytes + scale_bytes, kTileAlignment);
    footprint.stages_offset = footprint.out_offset + consumer_warps * out_buffers * buffer_bytes;
    return footprint.shared_bytes(stages) <= kHopperSharedBytes;
  };
  if (footprint.tile.family == Family::small_m) footprint.tail_bytes = bytes_read_past(specs.b);
  footprint.max_stages = kMostStages;
  while (!fits(footprint.max_stages, kFewestOutBuffers)) --footprint.max_stages;
  footprint.out_buffers =
      specs.chunk ? std::max(kLeastOutBytes / buffer_bytes, kFewestOutBuffers) : 0;
  while (!fits(footprint.max_stages, footprint.out_buffers)) --footprint.out_buffers;
}

}  // namespace

std::string_view name_of(Family family) {
  constexpr std::array<std::string_view, 4> kNames = {"small_m", "mid_m", "large_m", "general"};
  return kNames.at(static_cast<size_t>(family));
}

std::string name_of(Cluster cluster) { return fmt::format("{}x{}", cluster.rows, cluster.columns); }

std::string name_of(const Tile& tile) {
  return fmt::format("{}_{}x{}x{}", name_of(tile.family), tile.m, tile.n, tile.k);
}

bool suits(const Tile& tile, const Variant& variant) {
  if (tile.family == Family::general && variant.needs_hopper()) return false;
  // One thread's registers must hold a row's share of all the columns that an FP8 scale covers.
  if (is_fp8(variant.out_dtype) && (tile.family != Family::large_m || tile.n % kScaleBlock != 0))
    return false;
  // Swapped, each column of sums has its own block scale; and groups have no one height to fit.
  if (tile.family == Family::mid_m && (is_fp8(variant.dtype) || variant.is_grouped())) return false;
  // Storing f32 takes registers for addresses.
  const bool holds_only_sums =
      variant.is_plain() && variant.out_dtype != DType::f32 && warpgroups_of(tile) == 2;
  const int slots = variant.matrices * tile.m * tile.n / (128 * warpgroups_of(tile));
  if (tile.family != Family::general && slots > (holds_only_sums ? kMostSlotsInAll : kMostSumSlots))
    return false;
  // A column-major tile is swizzled along its rows, and the narrowest swizzle is 16 elements. That
  // cuts the largest tiles into so many boxes that their kernels spill.
  const int swizzle = slots > kMostSumSlots ? 32 : 16;
  return (variant.a_major == Major::row || tile.m % swizzle == 0) &&
         (variant.b_major == Major::row || tile.n % swizzle == 0);
}

Specs make_specs(const Tile& tile, const Variant& variant) {
  Specs specs = tiles_of(tile, variant);
  if (is_fp8(variant.dtype)) plan_pieces(tile, variant, specs);
  return specs;
}

int Footprint::stages_within(int bytes) const {
  return std::min((bytes - shared_bytes(0)) / stage_bytes, max_stages);
}

bool Footprint::allows(Cluster cluster) const {
  if (tile.family == Family::general) return cluster.size() == 1;
  // Two tiles one above the other could be in different groups.
  if (is_grouped && cluster.rows > 1) return false;
  // The second half of a shared box must start where the swizzle's pattern of 8 lines does.
  return cluster.size() != 2 || (cluster.shares_a() ? a_box : b_box).lines % 16 == 0;
}

int scale_run(const Tile& tile) { return std::gcd(tile.n, kScaleBlock); }

Footprint footprint_of(const Tile& tile, const Variant& variant) {
  const Specs specs = make_specs(tile, variant);
  Footprint footprint = {.tile = tile,
                         .threads = static_cast<int>(specs.accumulator.threads()),
                         .a_box = tma_box(specs.a),
                         .b_box = tma_box(specs.b),
                         .out_box = std::nullopt,
                         .stage_bytes = specs.a.bytes() + variant.matrices * specs.b.bytes(),
                         .max_stages = kGeneralStages,
                         .element_bytes = size_of(variant.dtype),
                         .out_bytes = size_of(variant.out_dtype),
                         .matrices = variant.matrices,
                         .strips = specs.strips,
                         .pieces_in_flight = specs.pieces_in_flight,
                         .has_block_scales = variant.has_block_scales(),
                         .is_grouped = variant.is_grouped()};
  if (tile.family == Family::general) return footprint;

  if (specs.chunk) {
    footprint.out_box = tma_box(specs.chunk->tile);
    footprint.chunks = static_cast<int>(specs.accumulator.slots() / specs.chunk->registers.slots());
  }
  if (variant.has_block_scales() || is_fp8(variant.out_dtype))
    footprint.column_run = scale_run(tile);
  lay_out_shared_memory(specs, variant, footprint);
  const bool has_spare_registers = specs.accumulator.slots() <= kMostSumSlots;
  footprint.holds_chunks =
      has_spare_registers && !variant.needs_hopper() && footprint.chunks > footprint.out_buffers;
  // Beside producers, two warpgroups get 168 registers a thread, which only plain sums make do
  // with.
  footprint.lends_registers =
      tile.family != Family::small_m && footprint.threads == 256 &&
      (!variant.is_plain() || footprint.holds_chunks || !has_spare_registers);
  footprint.threads += footprint.lends_registers ? 128 : variant.has_block_scales() ? 64 : 32;
  return footprint;
}

}  // namespace tilejit::gemm
