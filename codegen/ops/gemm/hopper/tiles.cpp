#include "codegen/ops/gemm/hopper/tiles.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace tilejit::gemm::hopper {
namespace {

/// The heights and widths that come nearest to the best tile over the layers of published models.
constexpr std::array<std::pair<int, int>, 10> kCore = {{{16, 64},
                                                        {64, 16},
                                                        {64, 32},
                                                        {64, 64},
                                                        {64, 128},
                                                        {64, 256},
                                                        {128, 64},
                                                        {128, 128},
                                                        {128, 192},
                                                        {128, 256}}};

/// Each stage costs a round trip through its barriers, so tiles of few rows take more of K at once.
int stage_depth(int rows, const Format& format) {
  const int bytes_in_row = rows <= 80 ? 512 : rows <= 176 ? 256 : 128;
  return 8 * bytes_in_row / format.element.bits;
}

int most_slots(const Tile& tile, const Variant& variant) {
  // Storing f32 takes registers for addresses.
  if (variant.out.element.bits == 32 || warpgroups_of(tile) < 2) return kMostSumSlots;
  if (variant.is_plain()) return kMostSlotsInAll;
  // A group's tiles each read all of its weights, so taller ones are worth the last registers.
  const bool is_for_groups = tile.family == kMidM && variant.is_grouped();
  return is_for_groups && !variant.reads_matrices ? 160 : kMostSumSlots;
}

}  // namespace

bool suits(const Tile& tile, const Variant& variant) {
  // To find an output scale, the four lanes that hold a row must have all the columns it covers.
  if (variant.out.is_scaled() && (is_swapped(tile) || tile.n % variant.out.block.columns != 0))
    return false;
  // In a swapped tile each of a thread's columns of sums needs its own scale of a, which is too
  // many for a tall one.
  if (tile.family == kMidM && sums_in_parts(variant)) return false;
  const int slots = variant.matrices * tile.m * tile.n / (128 * warpgroups_of(tile));
  if (slots > most_slots(tile, variant)) return false;
  // A column-major tile is swizzled along M or N, in strips of at least 16 elements. Strips that
  // narrow would cut the largest tiles into so many TMA boxes that their kernels spill.
  const int strip = slots > kMostSumSlots ? 32 : 16;
  return (variant.a_major == Major::row || tile.m % strip == 0) &&
         (variant.b_major == Major::row || tile.n % strip == 0);
}

std::vector<Tile> tiles_for(const Variant& variant) {
  std::vector<Tile> tiles;
  const auto add = [&](std::string_view family, int m, std::initializer_list<int> widths) {
    for (const int n : widths) {
      const Tile tile = {family, m, n, stage_depth(m + variant.matrices * n, variant.a)};
      if (suits(tile, variant)) tiles.push_back(tile);
    }
  };
  // Widths that are not powers of two let the tiles of a given N fill nearly every SM.
  for (const int m : {8, 16, 32}) {
    add(kSmallM, m, {16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128});
  }
  for (const int m : {48, 80, 96, 112, 208, 224, 240}) add(kMidM, m, {64, 128});
  for (const int m : {144, 160, 176, 192}) add(kMidM, m, {64, 128, 256});
  // These fit the SMs more closely when M is in the hundreds.
  if (variant.matrices == 1 && !variant.is_routed()) {
    for (const int m : {88, 104, 120, 136, 152}) add(kMidM, m, {128});
    for (const int m : {80, 96, 104, 168}) add(kMidM, m, {256});
  }
  add(kLargeM, 64, {16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256});
  add(kLargeM, 128, {32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256});
  add(kLargeM, 256, {96, 128, 160, 176, 192});
  // Its wgmmas are so short that it gains from two partial sums at once, unless each has scales.
  if (const Tile deep = {kLargeM, 128, 64, 2 * kPartialSumDepth};
      sums_in_parts(variant) && variant.matrices == 1 && !variant.b.has_block_scales() &&
      suits(deep, variant))
    tiles.push_back(deep);
  return tiles;
}

bool is_core_tile(const Tile& tile) {
  return std::ranges::count(kCore, std::pair(tile.m, tile.n)) > 0;
}

}  // namespace tilejit::gemm::hopper
