#include "codegen/ops/gemm/packed/tiles.hpp"

#include <algorithm>
#include <array>

#include "codegen/base/arithmetic.hpp"

namespace tilejit::gemm::packed {
namespace {

constexpr std::array<Family, 7> kFamilies = {{{"mma_x1", false, 1},
                                              {"mma_x2", false, 2},
                                              {"mma_x4", false, 4},
                                              {"mma_wide", false, 1, 2},
                                              {"wgmma_x1", true, 1},
                                              {"wgmma_x2", true, 2},
                                              {"wgmma_x4", true, 4}}};

struct CoreTile {
  Tile tile;
  int most_parts = 4;  ///< With more parts of K, a tile that sums several at once does its job.
};

/// Those that come nearest to the best tile over the layers of published models.
constexpr std::array<CoreTile, 14> kCore = {{{{"mma_x1", 16, 64, 256}, 1},
                                             {{"mma_x1", 16, 128, 256}},
                                             {{"mma_x1", 32, 64, 128}},
                                             {{"mma_x1", 64, 64, 128}},
                                             {{"mma_x1", 64, 128, 128}},
                                             {{"mma_x2", 16, 32, 256}, 2},
                                             {{"mma_x4", 16, 16, 1024}},
                                             {{"mma_x4", 16, 32, 1024}},
                                             {{"wgmma_x1", 64, 64, 128}, 1},
                                             {{"wgmma_x1", 64, 128, 128}},
                                             {{"wgmma_x1", 128, 64, 128}, 1},
                                             {{"wgmma_x1", 128, 128, 128}},
                                             {{"wgmma_x2", 32, 64, 256}},
                                             {{"wgmma_x2", 64, 64, 256}}}};

void add(std::vector<Tile>& tiles, const Family& family, std::initializer_list<int> heights,
         std::initializer_list<int> widths, std::initializer_list<int> depths) {
  for (const int m : heights) {
    for (const int n : widths) {
      for (const int depth : depths)
        tiles.push_back({family.name, m, n, family.ways * depth * kBlockColumns});
    }
  }
}

bool suits(const Tile& tile, const Variant& variant, const Target& target) {
  const Shape shape(tile, variant, target);
  const Packing packing = variant.packing();
  const int fragments = variant.matrices * shape.slabs;
  if (shape.family.ways > variant.parts || shape.consumers > 16) return false;
  if (shape.family.least_slabs > 1) {
    // FP4 takes more registers to decode, and ptxas uses more for Blackwell.
    const bool needs_more = packing.code == CodeType::e2m1 || target.sm >= 100;
    return shape.sums + (needs_more ? 128 : 96) <= shape.consumer_registers;
  }
  if (!shape.family.uses_wgmma) {
    // With over four consumers, the zero points of two matrices leave no room for so many sums.
    const bool is_tight = fragments > 1 && shape.consumers > 4 && packing.lane_zero_points() > 0;
    return (shape.rounds == 1 || shape.family.ways == 1) && shape.sums <= (is_tight ? 32 : 64);
  }

  // These rules leave out the tiles for which ptxas spills registers or serialises the wgmmas.
  if (fragments > 1 && tile.m % 64 == 16) return false;
  if (shape.consumers == 16 && (shape.rounds > 1 || tile.m > 32)) return false;
  if (shape.family.ways > 1 && shape.rounds > 1 && shape.sums > 64) return false;
  const int loaded =
      ceil_div(packing.lane_codes() + packing.lane_scales() + packing.lane_zero_points(), 4);
  const int for_the_rest = variant.is_routed() || !variant.formula.empty() ? 32 : 20;
  return shape.sums + fragments * (loaded + 8) + for_the_rest <= shape.consumer_registers;
}

}  // namespace

Shape::Shape(const Tile& tile, const Variant& variant, const Target& target)
    : family(*std::ranges::find(kFamilies, tile.family, &Family::name)),
      uses_tma(target.is_hopper()),
      depth(tile.k / kBlockColumns / family.ways),
      panels(tile.n / kPanelRows),
      slabs(family.uses_wgmma && tile.n > 192 ? 2 : family.least_slabs),
      rounds(variant.parts / family.ways),
      consumers(panels / slabs * family.ways),
      sums(variant.matrices * slabs * tile.m / 2 * (rounds > 1 ? 2 : 1)),
      producers(uses_tma ? 1 : 4) {
  // A quarter of an SM has 512 registers for each lane, which its warps share.
  const int groups = ceil_div(consumers, 4);
  const int equal_share = std::min(512 / ceil_div(consumers + producers, 4) / 8 * 8, 248);
  lends_registers = family.uses_wgmma && groups > 1 && groups < 4 &&
                    sums + (family.ways > 1 ? 96 : 64) > equal_share;
  producer_registers = groups == 2 ? 40 : 32;
  consumer_registers = lends_registers ? (512 - producer_registers) / groups / 8 * 8 : equal_share;
}

std::vector<Tile> tiles_for(const Variant& variant, const Target& target) {
  std::vector<Tile> tiles;
  for (const Family& family : kFamilies) {
    if (family.uses_wgmma) {
      if (target.is_hopper())
        add(tiles, family, {32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192}, {64, 128, 192, 256},
            {1});
    } else if (family.least_slabs > 1) {
      if (!target.is_hopper()) add(tiles, family, {32, 64}, {128, 256}, {1});
    } else if (family.ways > 1) {
      add(tiles, family, {8, 16}, {16, 32, 48, 64, 96}, {1, 2, 4});
      if (!target.is_hopper()) add(tiles, family, {32}, {32, 48, 64}, {1});
    } else {
      add(tiles, family, {8, 16}, {64, 96, 112, 128, 160, 224, 256}, {1, 2, 4});
      if (!target.is_hopper()) add(tiles, family, {32, 64}, {48, 64, 96, 128}, {1});
    }
  }
  std::erase_if(tiles, [&](const Tile& tile) { return !suits(tile, variant, target); });
  return tiles;
}

bool is_core_tile(const Tile& tile, const Variant& variant) {
  return std::ranges::any_of(kCore, [&](const CoreTile& core) {
    return core.tile == tile && variant.parts <= core.most_parts;
  });
}

}  // namespace tilejit::gemm::packed
