#pragma once

#include <cstdint>

#include "tilejit/coord.hpp"
#include "tilejit/distribution.hpp"
#include "tilejit/layout.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// A matrix in shared memory, described once. Everything that must agree about it (TMA boxes, wgmma
/// descriptors, the addresses of threads, its size) is derived from this.
struct SharedTile {
  DType dtype;
  Layout layout;    ///< From (row, column) to an offset in elements.
  Swizzle swizzle;  ///< Applied to that offset in bytes.

  /// The form that TMA writes and wgmma reads: strips as wide as the widest swizzle that divides
  /// the contiguous dimension, one after another.
  static SharedTile swizzled(DType dtype, MatrixCoord extents, Major major);

  MatrixCoord extents() const;
  int bytes() const;
  int byte_offset(MatrixCoord at) const;
};

/// What one TMA instruction moves. A line is a row of a row-major tile, or a column otherwise.
struct TmaBox {
  Major major = Major::row;
  int width = 0;  ///< Elements in a line.
  int lines = 0;
  int swizzle = 0;  ///< In bytes.
};

/// The largest box that the tile is made of. Refuses a tile that TMA cannot write.
TmaBox tma_box(const SharedTile& tile);

/// The constant part of a wgmma matrix descriptor, for a tile whose columns are K.
struct MatrixDescriptor {
  int leading_bytes = 0;
  int stride_bytes = 0;
  int swizzle = 0;  ///< In bytes.

  /// The descriptor of a tile at address 0.
  uint64_t bits() const;
};

MatrixDescriptor wgmma_descriptor(const SharedTile& tile);

/// Shares out a tile in runs of 16 bytes, each thread's next to its neighbour's in shared memory.
Distribution copy_distribution(const SharedTile& tile, int threads);

/// A pair of layouts from (thread, slot) to a row and to a column.
struct IndexMap {
  Layout row;
  Layout column;

  MatrixCoord operator()(int64_t thread, int64_t slot) const {
    return {row({thread, slot}), column({thread, slot})};
  }
};

IndexMap index_map(const Distribution& distribution);

/// The element whose address a thread gives to the `ldmatrix` or `stmatrix` (x4) that moves slots
/// `8 * i` to `8 * i + 7` of a 16-bit fragment, as a map of (thread, i). A column-major tile is
/// moved with `.trans`.
IndexMap matrix_addresses(const Distribution& fragment, Major major);

/// How many times longer than the best case shared memory takes to serve a warp whose lanes each
/// access `width` bytes at these offsets. One means no bank conflicts.
int bank_conflicts(std::span<const int> byte_offsets, int width);

}  // namespace tilejit
