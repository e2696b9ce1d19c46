#include "tilejit/layout.hpp"

#include "tests/refusal.hpp"

namespace tilejit {
namespace {

TEST(Layout, MapsCoordinatesAtAnyDepth) {
  const Layout layout({{2, 2}, 8}, {{1, 16}, 2});
  EXPECT_EQ(to_string(layout), "((2,2),8):((1,16),2)");
  EXPECT_EQ(layout.size(), 32);
  EXPECT_EQ(layout.cosize(), 32);
  EXPECT_EQ(layout({{1, 1}, 3}), 23);
  EXPECT_EQ(layout({3, 3}), 23);
  EXPECT_EQ(layout(15), 23);
}

TEST(Layout, RefusesWhatIsNoLayoutOrNoCoordinate) {
  EXPECT_THAT([] { Layout({4, 8}, 1); }, is_refused("nest alike"));
  EXPECT_THAT([] { Layout(0, 1); }, is_refused("extent 0"));
  EXPECT_THAT([] { Layout({1L << 40, 1L << 40}, {0, 0}); }, is_refused("overflows"));
  EXPECT_THAT([] { Layout({4, 8}, {1, 4})(32); }, is_refused("outside"));
  EXPECT_THAT([] { Layout({4, 8}, {1, 4})({4, 0}); }, is_refused("outside"));
}

TEST(Layout, CoalescesAndComposes) {
  EXPECT_EQ(coalesce(Layout({2, {1, 6}}, {1, {6, 2}})), Layout(12, 1));
  EXPECT_EQ(to_string(composition(Layout({6, 2}, {8, 2}), Layout({4, 3}, {3, 1}))),
            "((2,2),3):((24,2),8)");
  const Layout padded({4, 3}, {1, 10});
  EXPECT_THAT([&] { composition(padded, Layout(6, 1)); }, is_refused("4:1"));
  EXPECT_THAT([&] { composition(padded, Layout({3, 2}, {1, 2})); }, is_refused("4:1"));
}

TEST(Swizzle, IsTheXorThatTmaApplies) {
  const Swizzle swizzle = Swizzle::of_bytes(128, 1);
  EXPECT_EQ(swizzle, Swizzle(3, 4, 3));
  for (int row = 0; row < 16; ++row) {
    for (int chunk = 0; chunk < 8; ++chunk) {
      EXPECT_EQ(swizzle(128 * row + 16 * chunk + 2), 128 * row + 16 * (chunk ^ row % 8) + 2);
    }
  }
  EXPECT_THAT([] { Swizzle(3, 4, 2); }, is_refused("shift at least bits"));
}

}  // namespace
}  // namespace tilejit
