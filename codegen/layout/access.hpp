#pragma once

// How threads reach the elements of a tile.

#include <cstdint>
#include <span>

#include "tilejit/shared_tile.hpp"

namespace tilejit {

/// A pair of layouts from (thread, slot) to a row and to a column, counted from `origin`.
struct IndexMap {
  Layout row;
  Layout column;
  MatrixCoord origin{};

  MatrixCoord operator()(int64_t thread, int64_t slot) const {
    return origin + MatrixCoord(row({thread, slot}), column({thread, slot}));
  }
};

/// A tile's last dimension is its columns, and the others together are its rows.
MatrixCoord matrix_extents(const Distribution& distribution);
IndexMap index_map(const Distribution& distribution);

/// Where the elements of a slice lie in the whole tile, whether or not it is a window.
IndexMap index_map(const Distribution& whole, const Slice& slice);

/// From the slice's slots to the whole tile's, counted from the first.
Layout slot_layout(const Distribution& whole, const Slice& slice);

/// How many elements lie side by side, going down a column and going along a row: in consecutive
/// slots, or in memory. Each is a power of two, and runs start at multiples of it.
MatrixCoord runs_of(const IndexMap& map);
MatrixCoord runs_of(const SharedTile& tile);

/// Shares out a tile in runs of 16 bytes, each thread's next to its neighbour's in shared memory.
Distribution copy_distribution(const SharedTile& tile, int threads);

/// The element whose address a thread gives to the `ldmatrix` or `stmatrix` (x4) that moves slots
/// `8 * i` to `8 * i + 7` of a 16-bit fragment, as a map of (thread, i). A column-major tile is
/// moved with `.trans`.
IndexMap matrix_addresses(const Distribution& fragment, Major major);

/// How many times longer than the best case shared memory takes to serve a warp whose lanes each
/// access `width` bytes at these offsets. One means no bank conflicts.
int bank_conflicts(std::span<const int> byte_offsets, int width);

}  // namespace tilejit
