#include "tilejit/coord.hpp"

#include <limits>

#include "tests/refusal.hpp"

namespace tilejit {
namespace {

TEST(Coord, ArithmeticIsElementWise) {
  const Coord a = {7, -8, 9};
  const Coord b = {2, 3, -4};
  EXPECT_EQ(a + b, Coord({9, -5, 5}));
  EXPECT_EQ(a - b, Coord({5, -11, 13}));
  EXPECT_EQ(a * b, Coord({14, -24, -36}));
  EXPECT_EQ(a / b, Coord({3, -2, -2}));
  EXPECT_EQ(ceil_div(a, b), Coord({4, -2, -2}));
  EXPECT_EQ(ceil_div(Coord{-7, 8, 0}, Coord{-2, 4, 5}), Coord({4, 2, 0}));
  EXPECT_EQ(a.product(), -504);
}

TEST(Coord, MatrixCoordsStayMatrixCoords) {
  MatrixCoord tiles = ceil_div(MatrixCoord(300, 4096), MatrixCoord(128, 256));
  EXPECT_EQ(tiles.row(), 3);
  EXPECT_EQ((tiles * MatrixCoord(128, 256)).column(), 4096);
  tiles += MatrixCoord(1, 1);
  EXPECT_EQ(to_string(tiles), "(4,17)");
}

TEST(Coord, RefusesWhatHasNoAnswerAndKeepsItsValue) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  Coord a = {1, kMost};
  EXPECT_THAT([&] { a += Coord({1, 1}); }, is_refused("overflows"));
  EXPECT_THAT([&] { a *= Coord({2, 2}); }, is_refused("overflows"));
  EXPECT_THAT([&] { a -= Coord({1, -1}); }, is_refused("overflows"));
  EXPECT_THAT([&] { a /= Coord({1, 0}); }, is_refused("divided by zero"));
  EXPECT_THAT([&] { a += Coord({1}); }, is_refused("differ in rank"));
  EXPECT_EQ(a, Coord({1, kMost}));
  EXPECT_THAT([&] { return Coord{-kMost - 1} / Coord{-1}; }, is_refused("overflows"));
  EXPECT_THAT([&] { return a[2]; }, is_refused("no dimension 2"));
  EXPECT_EQ(ceil_div(a, Coord{1, 2})[1], kMost / 2 + 1);
}

}  // namespace
}  // namespace tilejit
