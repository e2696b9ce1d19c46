// From a recording or a manifest to serving with compiling off.

#include <future>
#include <latch>

#include "tests/gpu/gpu_test.hpp"
#include "tests/refusal.hpp"
#include "tests/seeded.hpp"
#include "verify/scratch.hpp"

namespace tilejit {
namespace {

class Serving : public GpuTest {
 protected:
  static GemmCase operands(int64_t m, int64_t offset = 0) {
    return {Matrix(DType::bf16, 1, m, 256, {.offset = offset}), Matrix(DType::bf16, 1, 768, 256),
            Matrix(DType::bf16, 1, m, 768)};
  }

  verify::ScratchFolder folder_;
  std::filesystem::path cache_ = folder_.path() / "cache";
};

TEST_F(Serving, AfterARecordedWarmUpNoSizeCompilesOrLoads) {
  const auto record = folder_.path() / "calls.json";
  const Runtime recording({.record = record});
  for (const int64_t m : {1, 900}) recording.gemm(operands(m).args(), stream());
  const Manifest manifest = Manifest::from_file(record);
  EXPECT_THAT(Runtime({.cache_dir = cache_}).warm(manifest).failures, testing::IsEmpty());

  const Runtime serving(
      {.cache_dir = folder_.path() / "empty", .cache_layers = {cache_}, .on_miss = OnMiss::fail});
  EXPECT_TRUE(serving.preload(manifest).missing.empty());
  const Counters before = serving.counters();
  EXPECT_EQ(before.hits, before.loads);
  Seeded random(2);
  for (int i = 0; i < 60; ++i) {
    const GemmCase c = operands(random.size(900), i % 2);
    serving.gemm(c.args(), stream());
    EXPECT_TRUE(c.is_right());
  }
  EXPECT_EQ(serving.counters().loads, before.loads);
  EXPECT_EQ(serving.counters().compiles, 0);
}

TEST_F(Serving, AnOpenProblemServesAnySize) {
  const Manifest manifest = Manifest::from_json(R"({"op":"gemm","dtype":"bf16"})");
  EXPECT_THAT(Runtime({.cache_dir = cache_}).warm(manifest).failures, testing::IsEmpty());
  const Runtime serving({.cache_dir = cache_, .on_miss = OnMiss::fail});
  EXPECT_TRUE(serving.preload(manifest).missing.empty());
  const int64_t loads = serving.counters().loads;
  Seeded random(3);
  for (int i = 0; i < 30; ++i) {
    const GemmCase c = operands(random.size(900), i % 2);
    serving.gemm(c.args(), stream());
    EXPECT_TRUE(c.is_right());
  }
  EXPECT_EQ(serving.counters().loads, loads);
}

TEST_F(Serving, AMissHoldsTheEntryThatMendsIt) {
  const Runtime serving({.cache_dir = cache_, .on_miss = OnMiss::fail});
  const Manifest manifest = {{Problem({.n = 768, .k = 256}, {5, 5})}};
  const std::string& entry = manifest.problems[0].json();
  const GemmCase c = operands(5);
  EXPECT_THAT([&] { serving.gemm(c.args(), stream()); },
              fails_with(ErrorCode::not_cached, "\n" + entry));
  EXPECT_THAT([&] { serving.plan(manifest.problems[0]).prepare(); },
              fails_with(ErrorCode::not_cached, entry));
  EXPECT_EQ(serving.preload(manifest).missing.size(), 1);
  EXPECT_EQ(serving.counters().compiles, 0);

  // A runtime that may compile notices too, and fills the gap.
  EXPECT_EQ(Runtime({.cache_dir = cache_}).preload(manifest).missing.size(), 1);
  serving.gemm(c.args(), stream());
  EXPECT_TRUE(c.is_right());
}

TEST_F(Serving, ACompileDoesNotBlockOtherLaunches) {
  // The log message comes from inside a compile, which this holds up until the launch has ended.
  std::atomic<bool> is_armed = false;
  std::latch is_compiling(1);
  std::latch has_launched(1);
  const Runtime runtime({.cache_dir = cache_, .log = [&](LogLevel level, std::string_view) {
                           if (level != LogLevel::info || !is_armed.exchange(false)) return;
                           is_compiling.count_down();
                           has_launched.wait();
                         }});
  const GemmCase small = operands(5);
  const GemmCase large = operands(900);
  runtime.gemm(small.args(), stream());
  small.out.poison();
  is_armed = true;
  const auto other = std::async([&] { runtime.gemm(large.args(), stream()); });
  is_compiling.wait();
  runtime.gemm(small.args(), stream());
  EXPECT_TRUE(small.is_right());
  has_launched.count_down();
  other.wait();
  EXPECT_TRUE(large.is_right());
}

}  // namespace
}  // namespace tilejit
