#include "codegen/gemm/specs.hpp"

#include <algorithm>
#include <numeric>

#include "codegen/arithmetic.hpp"

namespace tilejit::gemm {
namespace {

constexpr int kWgmmaRows = 64;
constexpr int kMostStages = 32;

MmaGrid mma_grid(const Tile& tile) {
  const MatrixCoord warps = tile.m == 16 ? MatrixCoord(1, 4) : MatrixCoord(2, tile.n / 32);
  return {warps, MatrixCoord(tile.m, tile.n) / (warps * MatrixCoord(16, 8))};
}

OutputChunk output_chunk(const Tile& tile, DType dtype) {
  const int columns = std::gcd(tile.n, 128 / size_of(dtype));
  const Distribution registers =
      wgmma_accumulator(tile.n).slice({0, 0}, {-1, columns}).distribution;
  return {SharedTile::swizzled(dtype, {kWgmmaRows / 4, columns}, Major::row), registers};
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

}  // namespace

std::string_view name_of(Family family) {
  if (family == Family::general) return "general";
  return family == Family::small_m ? "small_m" : "large_m";
}

std::string_view name_of(Pairing pairing) {
  if (pairing == Pairing::none) return "none";
  return pairing == Pairing::share_a ? "share_a" : "share_b";
}

std::string name_of(const Tile& tile) {
  return fmt::format("{}_{}x{}x{}", name_of(tile.family), tile.m, tile.n, tile.k);
}

bool suits(const Tile& tile, const Variant& variant) {
  // A column-major tile is swizzled along its rows, and the narrowest swizzle is 16 elements.
  return (variant.a_major == Major::row || tile.m % 16 == 0) &&
         (variant.b_major == Major::row || tile.n % 16 == 0);
}

Specs make_specs(const Tile& tile, const Variant& variant) {
  const SharedTile a = SharedTile::swizzled(variant.dtype, {tile.m, tile.k}, variant.a_major);
  const SharedTile b = SharedTile::swizzled(variant.dtype, {tile.n, tile.k}, variant.b_major);
  if (tile.family == Family::general) {
    return {a, b, mma_accumulator(mma_grid(tile)), std::nullopt, mma_grid(tile)};
  }
  if (tile.family == Family::small_m) {
    const int warpgroups = ceil_div(tile.n, kWgmmaRows);
    return {a, b, transposed(wgmma_accumulator(tile.m, warpgroups)), std::nullopt, {}};
  }
  const int warpgroups = std::min(tile.m / kWgmmaRows, 2);
  const int slabs = tile.m / kWgmmaRows / warpgroups;
  // Four lanes of an f32 accumulator fill a 32-byte sector as they are, so f32 needs no staging.
  std::optional<OutputChunk> chunk;
  if (variant.out_dtype != DType::f32) chunk = output_chunk(tile, variant.out_dtype);
  return {a, b, wgmma_accumulator(tile.n, warpgroups, slabs), chunk, {}, slabs};
}

int Footprint::stages_within(int bytes) const {
  return std::min((bytes - shared_bytes(0)) / stage_bytes, kMostStages);
}

bool Footprint::allows(Pairing pairing) const {
  if (pairing == Pairing::none) return true;
  // The second half must start where the swizzle's pattern of 8 lines does.
  const TmaBox& box = pairing == Pairing::share_a ? a_box : b_box;
  return tile.family != Family::general && box.lines % 16 == 0;
}

Footprint footprint_of(const Tile& tile, const Specs& specs) {
  Footprint footprint = {.tile = tile,
                         .threads = static_cast<int>(specs.accumulator.threads()),
                         .a_box = tma_box(specs.a),
                         .b_box = tma_box(specs.b),
                         .out_box = std::nullopt,
                         .stage_bytes = specs.a.bytes() + specs.b.bytes(),
                         .max_stages = kGeneralStages};
  if (tile.family == Family::general) return footprint;

  footprint.stages_offset = kBarrierBytes;
  if (specs.chunk) {
    footprint.out_box = tma_box(specs.chunk->tile);
    footprint.stages_offset += footprint.threads / 32 * kOutBuffers * specs.chunk->tile.bytes();
  }
  if (tile.family == Family::small_m) footprint.tail_bytes = bytes_read_past(specs.b);
  footprint.threads += 32;  // The producer's warp.
  footprint.max_stages = footprint.stages_within(kHopperSharedBytes);
  return footprint;
}

}  // namespace tilejit::gemm
