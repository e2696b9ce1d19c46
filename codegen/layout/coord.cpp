#include "tilejit/coord.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "codegen/base/arithmetic.hpp"

namespace tilejit {
namespace {

int64_t divide(int64_t a, int64_t b) {
  if (b == 0) refuse("{} is divided by zero", a);
  return b == -1 ? checked_subtract(0, a) : a / b;
}

int64_t divide_up(int64_t a, int64_t b) {
  const int64_t quotient = divide(a, b);
  const bool was_rounded_down = quotient * b != a && (a < 0) == (b < 0);
  return was_rounded_down ? quotient + 1 : quotient;
}

Coord combine(Coord a, const Coord& b, int64_t (*operation)(int64_t, int64_t)) {
  if (a.rank() != b.rank()) {
    refuse("coordinates {} and {} differ in rank", to_string(a), to_string(b));
  }
  for (int i = 0; i < a.rank(); ++i) a[i] = operation(a[i], b[i]);
  return a;
}

}  // namespace

Coord::Coord(std::span<const int64_t> values) : rank_(static_cast<int>(values.size())) {
  if (values.size() > kMaxRank) {
    refuse("a coordinate has at most {} dimensions, not {}", kMaxRank, values.size());
  }
  std::ranges::copy(values, values_.begin());
}

int Coord::checked(int dimension) const {
  if (dimension < 0 || dimension >= rank_) {
    refuse("coordinate {} has no dimension {}", to_string(*this), dimension);
  }
  return dimension;
}

int64_t Coord::product() const { return checked_product(*this); }

Coord& Coord::operator+=(const Coord& other) { return *this = combine(*this, other, checked_add); }

Coord& Coord::operator-=(const Coord& other) {
  return *this = combine(*this, other, checked_subtract);
}

Coord& Coord::operator*=(const Coord& other) {
  return *this = combine(*this, other, checked_multiply);
}

Coord& Coord::operator/=(const Coord& other) { return *this = combine(*this, other, divide); }

Coord ceil_div(const Coord& a, const Coord& b) { return combine(a, b, divide_up); }

std::string to_string(const Coord& coord) { return fmt::format("({})", fmt::join(coord, ",")); }

MatrixCoord::MatrixCoord(const Coord& coord) : Coord(coord) {
  if (rank() != 2) refuse("{} is no matrix coordinate: its rank is not 2", to_string(coord));
}

MatrixCoord ceil_div(const MatrixCoord& a, const MatrixCoord& b) {
  return MatrixCoord(combine(a, b, divide_up));
}

}  // namespace tilejit
