#pragma once

#include "tilejit/coord.hpp"
#include "tilejit/distribution.hpp"
#include "tilejit/export.h"
#include "tilejit/layout.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// A matrix in shared memory, described once. Everything that must agree about it (TMA boxes, wgmma
/// descriptors, the addresses of threads, its size) is derived from this.
class TILEJIT_API SharedTile {
 public:
  /// The layout maps (row, column) to an offset in elements, and spans at most 1 MiB.
  SharedTile(DType dtype, SwizzledLayout layout);

  /// The form that TMA writes and wgmma reads: strips as wide as the widest swizzle that divides
  /// the contiguous dimension, one after another.
  static SharedTile swizzled(DType dtype, MatrixCoord extents, Major major = Major::row);

  DType dtype() const { return dtype_; }
  const Layout& layout() const { return layout_.layout; }
  const Swizzle& swizzle() const { return layout_.swizzle; }

  MatrixCoord extents() const;
  int bytes() const;
  int byte_offset(MatrixCoord at) const;

 private:
  DType dtype_;
  SwizzledLayout layout_;
};

/// The swizzle and the layout, as `parse_swizzled_layout` reads them.
TILEJIT_API std::string to_string(const SharedTile& tile);

/// How threads move a register tile to or from a shared tile of the same extents.
struct SharedAccess {
  int vector = 1;  ///< Elements in one load or store.

  /// How many times longer than the best case the slowest access takes. One means no conflicts.
  int bank_conflicts = 1;
};

TILEJIT_API SharedAccess shared_access(const Distribution& registers, const SharedTile& tile);

}  // namespace tilejit
