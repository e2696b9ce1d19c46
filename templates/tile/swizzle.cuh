#pragma once

#include "ptx/base.cuh"

// The offset of the element that is some constant rows and columns on from the one at `offset`.
// Their coordinates must have no bits in common. A swizzle is then linear, and only changes the
// bits below 128, so the rest of the distance becomes part of the instruction.
template <class Tile>
TJ_DEVICE u32 moved_by(u32 offset, int rows, int columns) {
  const u32 distance = Tile::offset(rows, columns);
  return (offset ^ distance % 128) + distance / 128 * 128;
}
