#include "codegen/gemm/catalog.hpp"

#include <algorithm>
#include <map>
#include <mutex>

namespace tilejit::gemm {
namespace {

/// Each stage costs a barrier round trip, so tiles of few rows take more of K at once.
int stage_depth(int rows, DType dtype) {
  const int bytes = rows <= 80 ? 512 : rows <= 176 ? 256 : 128;
  return bytes / size_of(dtype);
}

std::vector<Tile> all_tiles(const Variant& variant) {
  std::vector<Tile> tiles = {{Family::general, 16, 64, 128 / variant.matrices},
                             {Family::general, 64, 64, 64},
                             {Family::general, 128, 128, 32}};
  const auto add = [&](Family family, int m, std::initializer_list<int> widths) {
    for (const int n : widths)
      tiles.push_back({family, m, n, stage_depth(m + variant.matrices * n, variant.dtype)});
  };
  // Widths that are not powers of two let the tiles of a given N fill nearly every SM.
  for (const int m : {8, 16, 32}) {
    add(Family::small_m, m, {16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128});
  }
  for (const int m : {48, 80, 96, 112, 208, 224, 240}) add(Family::mid_m, m, {64, 128});
  for (const int m : {144, 160, 176, 192}) add(Family::mid_m, m, {64, 128, 256});
  add(Family::large_m, 64,
      {16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256});
  add(Family::large_m, 128, {32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256});
  add(Family::large_m, 256, {96, 128, 160, 176, 192});
  return tiles;
}

}  // namespace

const std::vector<Footprint>& catalog(const Variant& variant) {
  // Never destroyed, since a static Runtime may be used while the process exits.
  static auto& catalogs = *new std::map<Variant, std::vector<Footprint>>;
  static std::mutex mutex;
  // What a formula computes has no bearing on the tiles.
  Variant key = variant;
  key.formula.resize(std::min<size_t>(key.formula.size(), 1));
  const std::scoped_lock lock(mutex);
  std::vector<Footprint>& footprints = catalogs[key];
  if (footprints.empty()) {
    for (const Tile& tile : all_tiles(variant)) {
      if (suits(tile, variant)) footprints.push_back(footprint_of(tile, variant));
    }
  }
  return footprints;
}

}  // namespace tilejit::gemm
