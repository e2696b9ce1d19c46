#pragma once

// What TMA and wgmma need to know of a shared tile.

#include <cstdint>

#include "tilejit/shared_tile.hpp"
#include "tilejit/tensor_map.hpp"

namespace tilejit {

/// What one TMA instruction moves. A line is a row of a row-major tile, or a column otherwise.
struct TmaBox {
  Major major = Major::row;
  int width = 0;  ///< Elements in a line.
  int lines = 0;
  int swizzle = 0;  ///< In bytes.
};

/// The box of each of the tile's strips. Refuses a tile that TMA cannot write.
TmaBox tma_box(const SharedTile& tile);

/// The map that moves such boxes to or from the last two dimensions of a tensor. Allocates nothing.
TensorMapSpec tensor_map(const Tensor& tensor, const TmaBox& box);

/// The constant part of a wgmma matrix descriptor, for a tile whose columns are K.
struct MatrixDescriptor {
  int leading_bytes = 0;
  int stride_bytes = 0;
  int swizzle = 0;  ///< In bytes.

  /// The descriptor of a tile at address 0.
  uint64_t bits() const;
};

MatrixDescriptor wgmma_descriptor(const SharedTile& tile);

}  // namespace tilejit
