#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tilejit/export.h"

namespace tilejit {

/// An integer, or a list of `IntTuple`s: `4`, `{4, 8}`, `{{2, 2}, 8}`.
class TILEJIT_API IntTuple {
 public:
  IntTuple(int64_t value) : value_(value) {}  // NOLINT(google-explicit-constructor)
  IntTuple(std::initializer_list<IntTuple> items) : IntTuple(std::vector(items)) {}
  explicit IntTuple(std::vector<IntTuple> items);

  bool is_integer() const { return items_.empty(); }
  int64_t value() const;
  const std::vector<IntTuple>& items() const { return items_; }

  bool operator==(const IntTuple& other) const;

 private:
  int64_t value_ = 0;
  std::vector<IntTuple> items_;
};

/// A function from coordinates to offsets, written `shape:stride` as in CuTe. The first mode is the
/// fastest when one integer stands for a whole coordinate.
///
///     Layout layout({4, 8}, {8, 1});  // (4,8):(8,1), a row-major 4×8 matrix
///     layout({1, 2});                 // 10
///     layout(9);                      // 10 as well: 9 stands for (1,2)
class TILEJIT_API Layout {
 public:
  /// Extents are at least 1, and the two tuples nest alike.
  Layout(IntTuple shape, IntTuple stride);

  /// The layout whose modes are the given layouts.
  static Layout of_modes(const std::vector<Layout>& modes);

  const IntTuple& shape() const { return shape_; }
  const IntTuple& stride() const { return stride_; }

  /// The number of top-level modes, and one of them.
  int rank() const;
  Layout mode(int index) const;

  /// The number of coordinates.
  int64_t size() const;

  /// One more than the largest offset.
  int64_t cosize() const;

  /// The offset of a coordinate. An integer may stand for any nested part of it.
  int64_t operator()(const IntTuple& coordinate) const;

  bool operator==(const Layout& other) const = default;

 private:
  IntTuple shape_;
  IntTuple stride_;
};

TILEJIT_API std::string to_string(const IntTuple& tuple);
TILEJIT_API std::string to_string(const Layout& layout);

/// The flat layout with the fewest modes that gives the same offsets: (2,(1,6)):(1,(6,2)) is 12:1.
TILEJIT_API Layout coalesce(const Layout& layout);

/// The layout `r` with `r(i) == a(b(i))`, nested like `b`. Throws where the modes of `b` do not
/// fall evenly on those of `a`. Past its size, `a` goes on along its last mode that is over 1.
TILEJIT_API Layout composition(const Layout& a, const Layout& b);

/// The ascending layout that fills the gaps between the offsets of `layout`, and repeats the whole
/// until `size` offsets are covered. Throws where no layout fills those gaps.
TILEJIT_API Layout complement(const Layout& layout, int64_t size = 1);

/// A layout `r` with `layout(r(i)) == i`, for as long a run of offsets from 0 as its modes give.
TILEJIT_API Layout right_inverse(const Layout& layout);

/// A layout `r` with `r(layout(i)) == i`. Throws if `layout` repeats an offset or has no
/// complement.
TILEJIT_API Layout left_inverse(const Layout& layout);

/// `a` cut into tiles: mode 0 runs through the tile `b`, and mode 1 from tile to tile.
TILEJIT_API Layout logical_divide(const Layout& a, const Layout& b);

/// `a` repeated: mode 0 is `a`, and mode 1 runs through its copies, laid out as `b`.
TILEJIT_API Layout logical_product(const Layout& a, const Layout& b);

/// CuTe's `Swizzle<bits, base, shift>`: XORs the `bits` bits that start at bit `base + shift` of an
/// offset onto those that start at bit `base`. For 16-bit elements, (3, 3, 3) is TMA's 128-byte
/// mode.
class TILEJIT_API Swizzle {
 public:
  /// Changes nothing.
  Swizzle() = default;
  Swizzle(int bits, int base, int shift);

  /// The swizzle that TMA and wgmma apply to lines of 32, 64 or 128 bytes, on the offsets of
  /// elements of this size.
  static Swizzle of_bytes(int bytes, int element_bytes);

  int bits() const { return bits_; }
  int base() const { return base_; }
  int shift() const { return shift_; }

  /// The bits that it may flip.
  int64_t mask() const { return ((int64_t{1} << bits_) - 1) << base_; }

  int64_t operator()(int64_t offset) const { return offset ^ (offset >> shift_ & mask()); }

  bool operator==(const Swizzle& other) const = default;

 private:
  int bits_ = 0;
  int base_ = 0;
  int shift_ = 0;
};

TILEJIT_API std::string to_string(const Swizzle& swizzle);

/// A layout whose offsets then go through a swizzle: `Sw<3,3,3> o (8,64):(64,1)`.
struct SwizzledLayout {
  Layout layout;
  Swizzle swizzle{};

  int64_t operator()(const IntTuple& coordinate) const { return swizzle(layout(coordinate)); }

  bool operator==(const SwizzledLayout& other) const = default;
};

TILEJIT_API std::string to_string(const SwizzledLayout& layout);

/// These read what `to_string` and CuTe print, with or without spaces and CuTe's `_4` for 4. A
/// shape with no strides is packed, first mode fastest. Text is at most 4,096 bytes, and a tuple
/// holds at most 64 integers and nests at most 16 deep.
TILEJIT_API IntTuple parse_int_tuple(std::string_view text);
TILEJIT_API Layout parse_layout(std::string_view text);
TILEJIT_API SwizzledLayout parse_swizzled_layout(std::string_view text);

}  // namespace tilejit
