#include "tests/refusal.hpp"
#include "verify/gpu.hpp"

namespace tilejit::verify {
namespace {

TEST(Benchmark, RefusesATimeThatTheBandwidthRulesOut) {
  constexpr double kH100 = 3.35e6;
  EXPECT_NO_THROW(check_possible("floor", 33'554'432, 10.8, kH100));
  EXPECT_THAT([] { check_possible("floor", 939'524'096, 0.9, kH100); },
              fails_with(ErrorCode::driver_failed, "floor took 0.9 µs", "3350 GB/s"));
}

}  // namespace
}  // namespace tilejit::verify
