#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "tilejit/export.hpp"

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
/// fall evenly on those of `a`.
TILEJIT_API Layout composition(const Layout& a, const Layout& b);

/// CuTe's `Swizzle<bits, base, shift>`: XORs the `bits` bits that start at bit `base + shift` of an
/// offset onto those that start at bit `base`. On byte offsets, (3, 4, 3) is TMA's 128-byte mode.
class TILEJIT_API Swizzle {
 public:
  /// Changes nothing.
  Swizzle() = default;
  Swizzle(int bits, int base, int shift);

  /// The swizzle that TMA and wgmma apply to byte offsets in rows of 32, 64 or 128 bytes.
  static Swizzle of_bytes(int bytes);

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

}  // namespace tilejit
