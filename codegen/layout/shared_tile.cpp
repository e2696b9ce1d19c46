#include "tilejit/shared_tile.hpp"

#include <numeric>

#include "codegen/base/arithmetic.hpp"

namespace tilejit {

SharedTile::SharedTile(DType dtype, SwizzledLayout layout)
    : dtype_(dtype), layout_(std::move(layout)) {
  constexpr int64_t kMostSpan = 1 << 20;
  if (layout_.layout.rank() != 2) {
    refuse("shared tile {}: the layout must have two modes, rows and columns", to_string(layout_));
  }
  const int64_t most = kMostSpan / size_of(dtype);
  if (layout_.layout.size() > most || layout_.layout.cosize() > most ||
      int64_t{1} << (swizzle().bits() + swizzle().base() + swizzle().shift()) > most) {
    refuse("shared tile {}: in {} it spans over 1 MiB, which is far more than shared memory holds",
           to_string(layout_), name_of(dtype));
  }
}

SharedTile SharedTile::swizzled(DType dtype, MatrixCoord extents, Major major) {
  const int64_t along = major == Major::row ? extents.column() : extents.row();
  const int64_t lines = major == Major::row ? extents.row() : extents.column();
  const int size = size_of(dtype);
  const auto bytes = static_cast<int>(std::gcd(along % 128 * size, 128));
  if (along < 1 || lines < 1 || bytes < 32) {
    refuse("a swizzled {} tile of {} needs lines that are a multiple of 32 bytes long",
           name_of(dtype), to_string(extents));
  }
  const int64_t width = bytes / size;
  const Layout in_line =
      coalesce(Layout({width, along / width}, {1, checked_multiply(width, lines)}));
  const Layout across(lines, width);
  return {dtype,
          {major == Major::row ? Layout::of_modes({across, in_line})
                               : Layout::of_modes({in_line, across}),
           Swizzle::of_bytes(bytes, size)}};
}

MatrixCoord SharedTile::extents() const {
  return {layout().mode(0).size(), layout().mode(1).size()};
}

int SharedTile::bytes() const {
  // A swizzle can move an offset anywhere within the block of offsets that it permutes.
  const int64_t block = int64_t{1} << (swizzle().base() + swizzle().bits());
  return static_cast<int>(round_up(layout().cosize(), block)) * size_of(dtype_);
}

int SharedTile::byte_offset(MatrixCoord at) const {
  return static_cast<int>(layout_({at.row(), at.column()})) * size_of(dtype_);
}

std::string to_string(const SharedTile& tile) {
  return to_string(SwizzledLayout{tile.layout(), tile.swizzle()});
}

}  // namespace tilejit
