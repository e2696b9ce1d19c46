#include "codegen/ops/gemm/mma/tiles.hpp"

#include <algorithm>
#include <array>

#include "codegen/base/arithmetic.hpp"

namespace tilejit::gemm::mma {
namespace {

constexpr int kMostStages = 8;
constexpr int kMostWarps = 8;
constexpr int kScaleBlock = 128;

/// The driver keeps this much shared memory for each block.
constexpr int kReserved = 1024;

struct Row {
  int m;
  int n;
  int line_bytes;  ///< Of K, in one stage.

  /// Hopper has only these, for operands that TMA cannot address.
  bool is_core = false;
};

constexpr std::array<Row, 27> kRows = {
    {{8, 16, 512},    {8, 32, 256},         {8, 32, 512},        {8, 64, 256},
     {16, 16, 512},   {16, 32, 256},        {16, 32, 512, true}, {16, 64, 256, true},
     {16, 128, 128},  {32, 32, 256},        {32, 64, 256},       {32, 128, 128},
     {64, 32, 256},   {64, 64, 128, true},  {64, 64, 256},       {64, 128, 128},
     {64, 96, 128},   {64, 96, 256},        {128, 96, 128},      {128, 32, 128},
     {128, 64, 128},  {128, 128, 64, true}, {128, 128, 128},     {128, 256, 64},
     {128, 256, 128}, {256, 128, 64},       {256, 128, 128}}};

bool has_fp8_inputs(const Variant& variant) { return variant.a.element.bits == 8; }

/// A gated tile for a few rows is half as deep, since nearly all of a stage is weights.
Tile tile_of(const Row& row, const Variant& variant) {
  const int line_bytes =
      row.m <= 32 ? std::max(row.line_bytes / variant.matrices, 128) : row.line_bytes;
  return {kGeneral, row.m, row.n, line_bytes * 8 / variant.a.element.bits};
}

/// A thread has room for 128 sums, and FP8 needs as many partial sums as totals.
int warps_needed(const Tile& tile, const Variant& variant) {
  return ceil_div(variant.matrices * tile.m * tile.n, 32 * (has_fp8_inputs(variant) ? 64 : 128));
}

MmaGrid grid_of(const Tile& tile, const Variant& variant, bool is_swapped) {
  if (is_swapped) {
    const int warps = std::min(tile.n / 16, 4);
    return {{warps, 1}, {tile.n / 16 / warps, tile.m / 8}};
  }
  // The squarer a warp's share, the less it reads from shared memory for each product.
  int rows = tile.m;
  int columns = tile.n;
  for (int warps = 1; warps < std::max(warps_needed(tile, variant), 4); warps *= 2)
    (rows >= variant.matrices * columns || columns == 16 ? rows : columns) /= 2;
  return {{tile.m / rows, tile.n / columns}, {rows / 16, columns / 8}};
}

/// It goes by the kernels that ptxas was seen to spill.
bool may_spill(const Footprint& kernel, const Target& target) {
  const Variant& variant = kernel.variant;
  const int sums = 4 * kernel.products();
  const int line_bytes = kernel.tile.k * variant.a.element.bits / 8;
  // Data-centre Blackwell converts FP8 to 16 bits in registers for mma.sync.
  const bool is_blackwell = target.sm / 10 == 10;
  if (has_fp8_inputs(variant))
    return is_blackwell && (sums > 32 || (!kernel.is_swapped && line_bytes > 128));
  const bool is_plain = variant.formula.empty() && !variant.is_routed() && !variant.has_scales();
  const bool is_tight = is_blackwell || (target.sm >= 120 && variant.a_major == Major::column);
  return sums > 64 && line_bytes > 64 && (is_tight || !is_plain);
}

bool suits(const Tile& tile, const Variant& variant, const Target& target) {
  if (warps_needed(tile, variant) > kMostWarps) return false;
  if (has_fp8_inputs(variant) && (tile.k < kScaleBlock || tile.n > kScaleBlock)) return false;
  if (variant.out.is_scaled() && tile.n != kScaleBlock) return false;
  // Threads cannot share a line of 96 evenly, nor warps two such tiles, and it may span two scales.
  if (tile.n == 96 &&
      (variant.b_major == Major::column || variant.matrices > 1 || variant.has_scales()))
    return false;
  if (tile.m == 8 && variant.a_major == Major::column) return false;
  const Footprint kernel(tile, variant, target);
  if (kernel.shared_bytes > target.shared_bytes() || may_spill(kernel, target)) return false;
  // Every thread copies at least 16 bytes of each operand.
  if (tile.m * tile.k * variant.a.element.bits / 8 < 16 * 32 * kernel.warps()) return false;
  // A gated tile with an FP8 output is so wide that only two stages of it may fit.
  return kernel.stages >= (variant.out.is_scaled() ? 2 : 3);
}

}  // namespace

Footprint::Footprint(const Tile& of, Variant kind, const Target& target)
    : tile(of),
      variant(std::move(kind)),
      is_swapped(tile.m <= 32),
      grid(grid_of(tile, variant, is_swapped)),
      starts(usual_starts(tile, variant)),
      can_overlap(target.can_overlap()),
      stage_bytes(StageLayout(tile, variant).tile_bytes()) {
  if (variant.b.has_block_scales() || variant.out.is_scaled()) starts.columns = tile.n;
  const int staged_size = variant.out.is_scaled() ? 4 : 2;
  // The padding spreads a warp's rows over the banks.
  if (variant.out.is_scaled() || (!is_swapped && variant.out.element.bits == 16))
    staged_pitch = tile.n + 8;
  const int staged_bytes = tile.m * staged_pitch * staged_size;

  // Two blocks on an SM hide each other's barriers and epilogues, if they have enough stages.
  const int half = (target.shared_bytes() - kReserved) / 2;
  // Other small tiles are chosen when there are too few to go round, and two would then share an
  // SM.
  const bool may_pair = warps() < kMostWarps && (is_swapped || tile.m * tile.n >= 64 * 128);
  if (may_pair && half >= std::max((is_swapped ? 4 : 3) * stage_bytes, staged_bytes))
    blocks_on_sm = 2;
  stages = std::min((blocks_on_sm == 2 ? half : target.shared_bytes()) / stage_bytes, kMostStages);
  shared_bytes = std::max(stages * stage_bytes, staged_bytes);
}

int Footprint::matrix_loads() const {
  const auto tall = static_cast<int>(grid.repeats.row());
  const auto wide = static_cast<int>(ceil_div(grid.repeats.column(), 2));
  return is_swapped ? variant.matrices * tall + wide : tall + variant.matrices * wide;
}

std::vector<Tile> tiles_for(const Variant& variant, const Target& target) {
  // Hopper's own pipeline takes every problem that has scales, since its operands are aligned
  // first.
  if (target.is_hopper() && variant.has_scales()) return {};
  if (has_fp8_inputs(variant) && !target.has_fp8()) return {};
  std::vector<Tile> tiles;
  for (const Row& row : kRows) {
    const Tile tile = tile_of(row, variant);
    if ((row.is_core || !target.is_hopper()) && suits(tile, variant, target) &&
        !llvm::is_contained(tiles, tile))
      tiles.push_back(tile);
  }
  return tiles;
}

bool is_core_tile(const Tile& tile, const Variant& variant) {
  // Of the core's rows, one at most is wide enough for an FP8 output or deep enough for large FP8.
  if (variant.has_scales() && tile.n == kScaleBlock) return true;
  // On data-centre Blackwell, gated FP8 has no larger tile.
  if (has_fp8_inputs(variant) && variant.matrices > 1 && tile.m == 32 && tile.n == 64) return true;
  return std::ranges::any_of(
      kRows, [&](const Row& row) { return row.is_core && tile_of(row, variant) == tile; });
}

}  // namespace tilejit::gemm::mma
