#include "runtime/tune/tune.hpp"

#include <gtest/gtest.h>

namespace tilejit {
namespace {

TEST(Tuner, AWinMustStandOutFromTheNoise) {
  EXPECT_TRUE(is_clearly_faster({97, 98, 96}, {100, 101, 99}));
  EXPECT_FALSE(is_clearly_faster({90, 100, 90}, {100, 101, 99}));
  EXPECT_FALSE(is_clearly_faster({99.5, 99.5, 99.5}, {100, 100, 100}));
  EXPECT_FALSE(is_clearly_faster({100, 101, 99}, {97, 98, 96}));
}

}  // namespace
}  // namespace tilejit
