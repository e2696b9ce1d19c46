#include "codegen/layout/shared_tile.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include <llvm/ADT/SmallSet.h>

#include "codegen/layout/modes.hpp"
#include "codegen/refuse.hpp"

namespace tilejit {
namespace {

constexpr int kWidestSwizzle = 128;

/// The tile's swizzle as a TMA mode, in bytes.
int swizzle_bytes(const SharedTile& tile) {
  for (const int bytes : {0, 32, 64, kWidestSwizzle}) {
    if (tile.swizzle == Swizzle::of_bytes(bytes)) return bytes;
  }
  refuse("{} is none of the 32-, 64- and 128-byte swizzles that TMA and wgmma know",
         to_string(tile.swizzle));
}

Mode first_mode(const SharedTile& tile, int dimension) {
  return flatten(coalesce(tile.layout.mode(dimension))).front();
}

}  // namespace

SharedTile SharedTile::swizzled(DType dtype, MatrixCoord extents, Major major) {
  const int64_t along = major == Major::row ? extents.column() : extents.row();
  const int64_t lines = major == Major::row ? extents.row() : extents.column();
  const auto bytes = static_cast<int>(std::gcd(along * size_of(dtype), kWidestSwizzle));
  if (bytes < 32) {
    refuse("a swizzled {} tile of {} needs lines that are a multiple of 32 bytes long",
           name_of(dtype), to_string(extents));
  }
  const int64_t width = bytes / size_of(dtype);
  const Layout in_line = coalesce(Layout({width, along / width}, {1, width * lines}));
  const Layout across(lines, width);
  return {dtype,
          major == Major::row ? Layout::of_modes({across, in_line})
                              : Layout::of_modes({in_line, across}),
          Swizzle::of_bytes(bytes)};
}

MatrixCoord SharedTile::extents() const { return {layout.mode(0).size(), layout.mode(1).size()}; }

int SharedTile::bytes() const { return static_cast<int>(layout.cosize()) * size_of(dtype); }

int SharedTile::byte_offset(MatrixCoord at) const {
  return static_cast<int>(swizzle(layout({at.row(), at.column()}) * size_of(dtype)));
}

TmaBox tma_box(const SharedTile& tile) {
  const Major major = first_mode(tile, 1).stride == 1 ? Major::row : Major::column;
  const Mode line = first_mode(tile, major == Major::row ? 1 : 0);
  const Mode across = first_mode(tile, major == Major::row ? 0 : 1);
  const int swizzle = swizzle_bytes(tile);
  if (line.stride != 1 || (across.extent > 1 && across.stride != line.extent) ||
      (swizzle != 0 && line.extent * size_of(tile.dtype) != swizzle)) {
    refuse("TMA cannot move {}: it writes packed lines, as wide as the swizzle if there is one",
           to_string(tile.layout));
  }
  return {major, static_cast<int>(line.extent), static_cast<int>(across.extent), swizzle};
}

uint64_t MatrixDescriptor::bits() const {
  // The mode counts the other way from the tensor map's: 1 is 128 bytes and 3 is 32.
  const uint64_t mode = swizzle == 32 ? 3 : kWidestSwizzle / swizzle;
  return uint64_t(leading_bytes / 16) << 16 | uint64_t(stride_bytes / 16) << 32 | mode << 62;
}

MatrixDescriptor wgmma_descriptor(const SharedTile& tile) {
  const TmaBox box = tma_box(tile);
  if (box.swizzle == 0) refuse("wgmma needs a swizzled tile, not {}", to_string(tile.layout));
  // The stride offset steps over 8 lines. The leading offset steps from strip to strip, which one
  // instruction does only when its lines run along M or N.
  const bool spans_strips = box.major == Major::column && tile.extents().row() > box.width;
  const int leading = spans_strips ? tile.byte_offset({box.width, 0}) : 0;
  return {leading, 8 * box.swizzle, box.swizzle};
}

Distribution copy_distribution(const SharedTile& tile, int threads) {
  const MatrixCoord extents = tile.extents();
  const int run = 16 / size_of(tile.dtype);
  if (tma_box(tile).major == Major::row) return coalesced(extents, threads, run);
  return transposed(coalesced({extents.column(), extents.row()}, threads, run));
}

IndexMap index_map(const Distribution& distribution) {
  return {distribution.layout({1, 0}), distribution.layout({0, 1})};
}

IndexMap matrix_addresses(const Distribution& fragment, Major major) {
  // Lane l addresses line l % 8 of matrix l / 8, and matrix j is slots 2j and 2j + 1. Row r of a
  // matrix starts in lane 4r; column c starts in lane c / 2, at slot c % 2. `starts` gives that
  // (thread, slot) as thread + threads * slot.
  const int64_t threads = fragment.threads();
  const Layout lanes = major == Major::row
                           ? Layout({8, 4, threads / 32}, {4, 2 * threads, 32})
                           : Layout({2, 4, 4, threads / 32}, {threads, 1, 2 * threads, 32});
  const Layout starts = Layout::of_modes({lanes, Layout(fragment.slots() / 8, 8 * threads)});
  const IndexMap elements = index_map(fragment);
  return {composition(elements.row, starts), composition(elements.column, starts)};
}

int bank_conflicts(std::span<const int> byte_offsets, int width) {
  constexpr int kBanks = 32;
  constexpr int kWord = 4;
  // Wide accesses are served a half or a quarter of the warp at a time.
  const size_t together = kBanks * kWord / std::max(width, kWord);
  size_t worst = 1;
  for (size_t first = 0; first < byte_offsets.size(); first += together) {
    std::array<llvm::SmallSet<int, 4>, kBanks> words;
    for (size_t lane = first; lane < std::min(first + together, byte_offsets.size()); ++lane) {
      for (int byte = 0; byte < width; byte += kWord) {
        const int word = (byte_offsets[lane] + byte) / kWord;
        words[word % kBanks].insert(word);
        worst = std::max<size_t>(worst, words[word % kBanks].size());
      }
    }
  }
  return static_cast<int>(worst);
}

}  // namespace tilejit
