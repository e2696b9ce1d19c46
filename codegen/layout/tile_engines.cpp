#include "codegen/layout/tile_engines.hpp"

#include <algorithm>

#include "codegen/base/refuse.hpp"
#include "codegen/layout/modes.hpp"

namespace tilejit {
namespace {

/// The tile's swizzle as a TMA mode, in bytes.
int swizzle_bytes(const SharedTile& tile) {
  const int size = size_of(tile.dtype());
  for (const int bytes : {0, 32, 64, 128}) {
    if (tile.swizzle() == Swizzle::of_bytes(bytes, size)) return bytes;
  }
  refuse("{} is none of the swizzles that TMA and wgmma know: for {}, {}, {} and {}",
         to_string(tile.swizzle()), name_of(tile.dtype()), to_string(Swizzle::of_bytes(32, size)),
         to_string(Swizzle::of_bytes(64, size)), to_string(Swizzle::of_bytes(128, size)));
}

Modes modes_of(const SharedTile& tile, int dimension) {
  return flatten(coalesce(tile.layout().mode(dimension)));
}

}  // namespace

TmaBox tma_box(const SharedTile& tile) {
  const Major major = modes_of(tile, 1).front().stride == 1 ? Major::row : Major::column;
  const Modes along = modes_of(tile, major == Major::row ? 1 : 0);
  const Modes across = modes_of(tile, major == Major::row ? 0 : 1);
  const int64_t width = along.front().extent;
  const int64_t lines = across.front().extent;
  const int size = size_of(tile.dtype());
  const int swizzle = swizzle_bytes(tile);
  if (along.front().stride != 1 || across.size() > 1 ||
      (lines > 1 && across.front().stride != width) || (swizzle != 0 && width * size != swizzle)) {
    refuse("TMA cannot move {}: it writes packed lines, as wide as the swizzle if there is one",
           to_string(tile));
  }
  const int alignment = std::max(8 * swizzle, 128);
  if (along.size() > 2 || (along.size() == 2 && (along[1].stride < width * lines ||
                                                 along[1].stride * size % alignment != 0))) {
    refuse("TMA cannot move {}: its strips must lie apart, at even steps of a multiple of {} bytes",
           to_string(tile), alignment);
  }
  return {major, static_cast<int>(width), static_cast<int>(lines), swizzle};
}

uint64_t MatrixDescriptor::bits() const {
  // The mode counts the other way from the tensor map's: 1 is 128 bytes and 3 is 32.
  const uint64_t mode = swizzle == 32 ? 3 : 128 / swizzle;
  return uint64_t(leading_bytes / 16) << 16 | uint64_t(stride_bytes / 16) << 32 | mode << 62;
}

MatrixDescriptor wgmma_descriptor(const SharedTile& tile) {
  const TmaBox box = tma_box(tile);
  if (box.swizzle == 0) refuse("wgmma needs a swizzled tile, not {}", to_string(tile));
  // The stride offset steps over 8 lines. The leading offset steps from strip to strip, which one
  // instruction does only when its lines run along M or N.
  const bool spans_strips = box.major == Major::column && tile.extents().row() > box.width;
  const int leading = spans_strips ? tile.byte_offset({box.width, 0}) : 0;
  return {leading, 8 * box.swizzle, box.swizzle};
}

}  // namespace tilejit
