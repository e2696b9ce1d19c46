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
}

TEST(Layout, ParsesWhatCuteAndPythonPrint) {
  const Layout layout({8, {2, 32}}, {64, {32, 1}});
  EXPECT_EQ(parse_layout("(_8,(_2,_32)):(_64,(_32,_1))"), layout);
  EXPECT_EQ(parse_layout(" ( 8, (2, 32) ) :\t(64, (32, 1))\r\n"), layout);
  EXPECT_EQ(to_string(parse_layout("(4,(2,3))")), "(4,(2,3)):(1,(4,8))");
  EXPECT_EQ(to_string(parse_layout("(4,):(2,)")), "(4):(2)");
  EXPECT_EQ(parse_int_tuple("(_1, (2,3))"), IntTuple({1, {2, 3}}));
  for (const std::string prefix : {"Sw<3,3,3> o ", "Swizzle<3, 3, 3> o _0 o ", "S<3,3,3> o 0 o ",
                                   "Sw<3,4,3> o smem_ptr[16b](unset) o "}) {
    EXPECT_EQ(to_string(parse_swizzled_layout(prefix + to_string(layout))),
              "Sw<3,3,3> o (8,(2,32)):(64,(32,1))");
  }
}

TEST(Layout, ParserSaysWhereAndWhatItExpected) {
  const auto parsing = [](const std::string& text) { return [text] { parse_layout(text); }; };
  EXPECT_THAT(parsing(""), is_refused("column 1", "an integer"));
  EXPECT_THAT(parsing("()"), is_refused("column 2", "an integer"));
  EXPECT_THAT(parsing("(4 8)"), is_refused("column 4", R"(",")"));
  EXPECT_THAT(parsing("4:1:2"), is_refused("column 4", "the end"));
  EXPECT_THAT(parsing("9223372036854775808"), is_refused("64 bits"));
  EXPECT_THAT(parsing("4:-1"), is_refused("negative"));
  EXPECT_THAT(parsing("Sw<3,3,3> o 8:64"), is_refused("plain layout"));
  EXPECT_THAT(parsing("Sw<3,3,3> o 16 o 8:64"), is_refused("the end"));
}

TEST(Layout, ParserTakesTextUpToItsLimitsAndNoFurther) {
  const auto nested = [](int depth) {
    return std::string(depth, '(') + "2" + std::string(depth, ')');
  };
  EXPECT_EQ(parse_layout(nested(16)).size(), 2);
  EXPECT_THAT([&] { parse_layout(nested(17)); }, is_refused("16 deep"));
  std::string ones = "(1";
  for (int i = 1; i < 64; ++i) ones += ",1";
  EXPECT_EQ(parse_layout(ones + ")").rank(), 64);
  EXPECT_THAT([&] { parse_layout(ones + ",1)"); }, is_refused("64 integers"));
  EXPECT_EQ(parse_layout(std::string(4095, ' ') + "2").size(), 2);
  EXPECT_THAT([] { parse_layout(std::string(4096, ' ') + "2"); }, is_refused("limit of 4096"));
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
