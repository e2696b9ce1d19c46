#include "codegen/layout/access.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include <llvm/ADT/SmallSet.h>

#include "codegen/base/refuse.hpp"
#include "codegen/layout/modes.hpp"
#include "codegen/layout/tile_engines.hpp"

namespace tilejit {
namespace {

constexpr int64_t kLongestRun = 16;

/// The longest aligned run: the largest power of two such that `along` starts with that many
/// elements at stride 1, and that divides the other strides of `along` and all those of `others`.
int64_t aligned_run(const Layout& along, const Layout& others) {
  Modes modes = flatten(coalesce(along));
  if (modes.front().stride != 1) return 1;
  int64_t run = std::gcd(modes.front().extent, kLongestRun);
  modes.front().stride = 0;
  modes.append(flatten(coalesce(others)));
  for (const Mode& mode : modes) run = std::gcd(run, mode.stride);
  return run;
}

}  // namespace

MatrixCoord matrix_extents(const Distribution& distribution) {
  const Coord extents = distribution.extents();
  const int64_t columns = extents[extents.rank() - 1];
  return {extents.product() / columns, columns};
}

IndexMap index_map(const Distribution& distribution) {
  const Coord extents = distribution.extents();
  Coord to_row = extents - extents;
  Coord to_column = to_row;
  const int last = extents.rank() - 1;
  to_column[last] = 1;
  for (int i = last - 1; i >= 0; --i)
    to_row[i] = i == last - 1 ? 1 : to_row[i + 1] * extents[i + 1];
  return {distribution.layout(to_row), distribution.layout(to_column)};
}

Layout slot_layout(const Distribution& whole, const Slice& slice) {
  const Encoding& encoding = whole.encoding();
  Modes modes;
  int64_t stride = 1;
  for (size_t i = encoding.y.size(); i-- > 0;) {
    modes.push_back({slice.y_lengths[i], stride});
    stride *= encoding.h[encoding.y[i].major - 1][encoding.y[i].minor];
  }
  return layout_of(modes);
}

IndexMap index_map(const Distribution& whole, const Slice& slice) {
  const IndexMap map = index_map(whole);
  const auto narrowed = [slots = slot_layout(whole, slice)](const Layout& layout) {
    return Layout::of_modes({layout.mode(0), coalesce(composition(layout.mode(1), slots))});
  };
  return {narrowed(map.row), narrowed(map.column), map(0, slice.slots.front())};
}

MatrixCoord runs_of(const IndexMap& map) {
  const auto run = [](const Layout& layout, int64_t origin) {
    return std::gcd(aligned_run(layout.mode(1), layout.mode(0)), origin);
  };
  return {run(map.row, map.origin.row()), run(map.column, map.origin.column())};
}

MatrixCoord runs_of(const SharedTile& tile) {
  const int64_t unswizzled = tile.swizzle().bits() > 0 ? 1 << tile.swizzle().base() : kLongestRun;
  const auto run = [&](int along) {
    return std::gcd(aligned_run(tile.layout().mode(along), tile.layout().mode(1 - along)),
                    unswizzled);
  };
  return {run(0), run(1)};
}

SharedAccess shared_access(const Distribution& registers, const SharedTile& tile) {
  if (matrix_extents(registers) != tile.extents()) {
    refuse("the register tile is {} and the shared tile {}, but they must be the same size",
           to_string(matrix_extents(registers)), to_string(tile.extents()));
  }
  constexpr int64_t kMostAccesses = 1 << 20;
  if (registers.threads() * registers.slots() > kMostAccesses) {
    refuse("the register tile has over {} slots in all its threads", kMostAccesses);
  }
  const IndexMap map = index_map(registers);
  const MatrixCoord held = runs_of(map);
  const MatrixCoord stored = runs_of(tile);
  const int size = size_of(tile.dtype());
  const int64_t run =
      std::max(std::min(held.row(), stored.row()), std::min(held.column(), stored.column()));
  SharedAccess access = {.vector = std::min(static_cast<int>(run), 16 / size)};

  for (int64_t warp = 0; warp < registers.threads(); warp += 32) {
    for (int64_t slot = 0; slot < registers.slots(); slot += access.vector) {
      llvm::SmallVector<int, 32> offsets;
      for (int64_t thread = warp; thread < std::min(warp + 32, registers.threads()); ++thread) {
        offsets.push_back(tile.byte_offset(map(thread, slot)));
      }
      access.bank_conflicts =
          std::max(access.bank_conflicts, bank_conflicts(offsets, access.vector * size));
    }
  }
  return access;
}

Distribution copy_distribution(const SharedTile& tile, int threads) {
  const MatrixCoord extents = tile.extents();
  const int run = 16 / size_of(tile.dtype());
  if (tma_box(tile).major == Major::row) return coalesced(extents, threads, run);
  return transposed(coalesced({extents.column(), extents.row()}, threads, run));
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
