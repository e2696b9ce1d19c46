#include <gmock/gmock.h>

#include "bench/fit/constants_file.hpp"
#include "bench/fit/fitter.hpp"
#include "codegen/ops/gemm/hopper/pipeline.hpp"
#include "codegen/ops/gemm/problem/schema.hpp"
#include "codegen/ops/gemm/select/selector.hpp"
#include "runtime/text_file.hpp"
#include "tests/refusal.hpp"
#include "tests/seeded.hpp"

namespace tilejit::fit {
namespace {

const std::filesystem::path kRoot = TILEJIT_TEST_DATA "/../..";
constexpr std::string_view kHeading = R"({"version":1,"card":"NVIDIA H200","target":"sm_90a:132"})"
                                      "\n";

std::vector<double> shipped(const std::string& folder) {
  return constants_in(read_text_file(kRoot / "codegen/ops/gemm" / folder / "constants.hpp"));
}

/// The timings of a card on which these constants are exactly right.
std::string timings_by(std::span<const double> constants) {
  Seeded random(5);
  std::string text(kHeading);
  for (int i = 0; i < 60; ++i) {
    const Gemm problem = {.n = 64 * random.size(400),
                          .k = 64 * random.size(200),
                          .dtype = i % 2 == 0 ? DType::bf16 : DType::e4m3};
    const gemm::Selector selector(problem, gemm::variant_of(problem), parse_target("h200"));
    const gemm::Work work = selector.work(1, random.size(4096));
    Json line = {{"problem", entry_of(problem)}, {"m", work.m}};
    const auto ranked = selector.rank(work, gemm::hopper::pipeline());
    for (size_t place = 0; place < 40 && place < ranked.size(); place += 4) {
      const auto& [index, schedule] = ranked[place].choice;
      const gemm::Kernel& kernel = *selector.kernels()[index];
      line["us"][config_name(kernel.tile(), schedule.cluster)] =
          kernel.estimate(schedule, work, constants).microseconds;
    }
    text += to_text(line) + '\n';
  }
  return text;
}

TEST(Fitter, EachHeaderHoldsItsPipelinesConstantsInOrder) {
  const gemm::Selector selector({.n = 4096, .k = 4096}, {}, kDefaultTarget);
  const gemm::Work work = selector.work(1, 300);
  for (const auto& [pipeline, folder] : {std::pair{0, "hopper"}, {1, "mma"}}) {
    const gemm::Choice choice = selector.select(work, *selector.pipelines()[pipeline]);
    EXPECT_EQ(selector.kernels()[choice.kernel]
                  ->estimate(choice.schedule, work, shipped(folder))
                  .microseconds,
              selector.estimate(choice, work).microseconds);
  }
}

TEST(Fitter, FindsConstantsThatExplainTheTimings) {
  const std::vector<double> start = shipped("hopper");
  std::vector<double> truth = start;
  for (size_t i = 0; i < truth.size(); ++i) truth[i] *= i % 3 == 0 ? 0.7 : i % 3 == 1 ? 1.08 : 0.9;
  const std::vector<TimedCall> calls = read_timings(timings_by(truth), "hopper");
  ASSERT_EQ(calls.size(), 60);
  EXPECT_LT(score_of(calls, truth).median_error, 1e-9);
  EXPECT_GT(score_of(calls, start).median_error, 0.03);
  const Score score = score_of(calls, fitted(calls, start));
  EXPECT_LT(score.median_error, 0.005);
  EXPECT_LT(score.mean_loss, 0.002);
}

TEST(Fitter, RewritesOnlyTheNumbers) {
  const std::string header =
      "// A double = 3;\nstruct C {\n  double x = 1.5;  ///< Why.\n  double y = 2e-05;\n};\n";
  EXPECT_THAT(constants_in(header), testing::ElementsAre(1.5, 2e-5));
  EXPECT_EQ(
      with_constants(header, std::array{1234.5678, 0.25}),
      "// A double = 3;\nstruct C {\n  double x = 1234.6;  ///< Why.\n  double y = 0.25;\n};\n");
  EXPECT_THAT([] { constants_in("double x = y;"); }, is_refused("\"y\"", "number"));
}

TEST(Fitter, BadTimingsAreRefusedWithTheirLine) {
  const auto reading = [](const std::string& text) {
    return [=] { read_timings(text, "hopper"); };
  };
  EXPECT_THAT(reading(R"({"version":2})"), is_refused("line 1", "version is 2"));
  EXPECT_THAT(reading(std::string(kHeading) +
                      R"({"problem":{"n":8,"k":8,"dtype":"bf16"},"m":1,"us":{"x":0}})"),
              is_refused("line 2", "above 0"));
}

}  // namespace
}  // namespace tilejit::fit
