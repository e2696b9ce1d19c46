#include "tilejit/distribution.hpp"

#include <numeric>

#include "tests/refusal.hpp"

namespace tilejit {
namespace {

/// Compares with a formula of (warp, lane / 4, lane % 4, slot), as the PTX manual gives them.
template <class Formula>
void expect_fragment(const Distribution& fragment, Formula formula) {
  const Layout row = fragment.layout({1, 0});
  const Layout column = fragment.layout({0, 1});
  for (int thread = 0; thread < fragment.threads(); ++thread) {
    for (int slot = 0; slot < fragment.slots(); ++slot) {
      const Coord expected = formula(thread / 32, thread % 32 / 4, thread % 4, slot);
      ASSERT_EQ(fragment.coordinate(thread, slot), expected) << thread << " " << slot;
      ASSERT_EQ(Coord({row({thread, slot}), column({thread, slot})}), expected);
    }
  }
}

TEST(Distribution, FragmentsAreThoseOfPtx) {
  for (const int n : {8, 24, 256}) {
    expect_fragment(wgmma_accumulator(n), [](int w, int g, int c, int v) {
      return Coord{16 * w + g + 8 * (v / 2 % 2), 8 * (v / 4) + 2 * c + v % 2};
    });
  }
  expect_fragment(mma_a(), [](int, int g, int c, int v) {
    return Coord{g + 8 * (v / 2 % 2), 8 * (v / 4) + 2 * c + v % 2};
  });
  expect_fragment(mma_b(),
                  [](int, int g, int c, int v) { return Coord{g, 8 * (v / 2) + 2 * c + v % 2}; });
  expect_fragment(mma_accumulator(),
                  [](int, int g, int c, int v) { return Coord{g + 8 * (v / 2), 2 * c + v % 2}; });
}

TEST(Distribution, ColumnsOfTheAccumulatorAreAWindowOfConsecutiveSlots) {
  const Slice slice = wgmma_accumulator(128).slice({0, 32}, {-1, 48});
  EXPECT_EQ(slice.distribution, wgmma_accumulator(16));
  EXPECT_THAT(slice.slots, testing::ElementsAre(16, 17, 18, 19, 20, 21, 22, 23));
  EXPECT_THAT(slice.window, testing::Each(true));
}

TEST(Distribution, RowsOfTheAccumulatorAreNoWindow) {
  const Distribution whole = wgmma_accumulator(8);
  const Slice slice = whole.slice({32, 0}, {64, -1});
  EXPECT_THAT(slice.window, testing::ElementsAre(false, true));
  EXPECT_EQ(whole.coordinate(0, slice.slots[0]), Coord({8, 0}));
}

TEST(Distribution, CoalescedGivesNeighboursNeighbouringRuns) {
  const Distribution copy = coalesced({64, 64}, 128, 8);
  EXPECT_EQ(copy.slots(), 32);
  EXPECT_EQ(copy.coordinate(1, 7), Coord({0, 15}));
  EXPECT_EQ(copy.coordinate(8, 8), Coord({17, 0}));
  EXPECT_EQ(transposed(copy).coordinate(1, 7), Coord({15, 0}));
}

TEST(Distribution, EachFactorIsClaimedOnce) {
  EXPECT_THAT([] { Distribution({.h = {{2, 4}}, .y = {{1, 0}}}); }, is_refused("(1,1)", "0 times"));
  EXPECT_THAT([] { Distribution({.h = {{2}}, .p = {{{1, 0}}}, .y = {{1, 0}}}); },
              is_refused("2 times"));
  EXPECT_THAT([] { Distribution({.h = {{2}}, .y = {{2, 0}}}); }, is_refused("names no factor"));
  EXPECT_THAT([] { Distribution({.r = {2}, .h = {{2}}, .y = {{0, 0}, {1, 0}}}); },
              is_refused("only p may name r"));
}

}  // namespace
}  // namespace tilejit
