#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "tilejit/export.h"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// A position or a size in up to `kMaxRank` dimensions. Arithmetic is element-wise; overflow,
/// division by zero and ranks that differ throw.
class TILEJIT_API Coord {
 public:
  Coord() = default;
  explicit Coord(std::span<const int64_t> values);
  Coord(std::initializer_list<int64_t> values) : Coord(std::span(values)) {}

  int rank() const { return rank_; }
  int64_t operator[](int dimension) const { return values_[checked(dimension)]; }
  int64_t& operator[](int dimension) { return values_[checked(dimension)]; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return values_.data() + rank_; }

  /// The number of positions in a box of this size.
  int64_t product() const;

  Coord& operator+=(const Coord& other);
  Coord& operator-=(const Coord& other);
  Coord& operator*=(const Coord& other);
  Coord& operator/=(const Coord& other);  ///< Rounds toward zero, as C++ does.

  friend Coord operator+(Coord a, const Coord& b) { return a += b; }
  friend Coord operator-(Coord a, const Coord& b) { return a -= b; }
  friend Coord operator*(Coord a, const Coord& b) { return a *= b; }
  friend Coord operator/(Coord a, const Coord& b) { return a /= b; }
  friend bool operator==(const Coord&, const Coord&) = default;

 private:
  int checked(int dimension) const;

  int rank_ = 0;
  std::array<int64_t, kMaxRank> values_{};
};

/// Rounds up: the number of tiles of size `b` that cover `a`.
TILEJIT_API Coord ceil_div(const Coord& a, const Coord& b);

/// Prints "(3,4)".
TILEJIT_API std::string to_string(const Coord& coord);

/// A coordinate of rank 2.
class TILEJIT_API MatrixCoord : public Coord {
 public:
  MatrixCoord() : MatrixCoord(0, 0) {}
  MatrixCoord(int64_t row, int64_t column) : Coord{row, column} {}
  explicit MatrixCoord(const Coord& coord);

  int64_t row() const { return begin()[0]; }
  int64_t column() const { return begin()[1]; }

  friend MatrixCoord operator+(MatrixCoord a, const MatrixCoord& b) { return MatrixCoord(a += b); }
  friend MatrixCoord operator-(MatrixCoord a, const MatrixCoord& b) { return MatrixCoord(a -= b); }
  friend MatrixCoord operator*(MatrixCoord a, const MatrixCoord& b) { return MatrixCoord(a *= b); }
  friend MatrixCoord operator/(MatrixCoord a, const MatrixCoord& b) { return MatrixCoord(a /= b); }
};

TILEJIT_API MatrixCoord ceil_div(const MatrixCoord& a, const MatrixCoord& b);

}  // namespace tilejit
