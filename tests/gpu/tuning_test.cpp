// Split K, and the tuner.

#include "tests/gpu/gemm_test.hpp"
#include "verify/scratch.hpp"

namespace tilejit::gemm {
namespace {

using SplitK = GemmCasesTest;
using Tuning = GemmCasesTest;

TEST_F(SplitK, IsRightAndItsBitsDoNotDependOnAlignmentOrOptions) {
  std::vector<std::vector<Case>> lists;
  for (const char* words : {"n=8 k=4096", "n=131 k=7168 dtype=f16 out_dtype=f32 b_major=column",
                            "n=256 k=7168 epilogue=sigmoid(acc*alpha)+bias+r "
                            "operands=alpha:scalar,bias:row,r:matrix"}) {
    for (const int64_t m : {1, 37, 300}) {
      const std::string split = words + std::string(" split_k=true");
      ASSERT_THAT(runtime_.explain(Problem(gemm_of(split), {m, m})),
                  testing::HasSubstr("sum_parts"));
      lists.push_back({{split, m},
                       {split, m, {.fit = Fit::awkward, .a_offset = 1}},
                       {split, m, {}, {}, {.sm_budget = 5, .constant_weights = true}}});
    }
  }
  check_alike(lists);
}

TEST_F(SplitK, MemcheckRaggedEdgesInPlaceAndBatches) {
  const std::string words = "n=131 k=7168 split_k=true epilogue=acc+r operands=r:matrix";
  check_each({{words, 37, {.fit = Fit::bare}},
              {words, 37, {.fit = Fit::bare, .is_in_place = true}},
              {words, 37, {.batch = 2, .fit = Fit::bare}}});
}

TEST_F(Tuning, ChangesNoBitsAndItsKernelsAreWarmed) {
  const verify::ScratchFolder cache;
  const std::vector<Case> cases = runnable({{"n=2112 k=7168 dtype=e4m3 scaling=block", 100},
                                            {"n=256 k=7168 split_k=true", 16},
                                            {"n=1536 k=2048 grouping=sorted groups=8", 200}});
  Manifest manifest;
  for (const Case& stated : cases)
    manifest.problems.emplace_back(gemm_of(stated.words), Range{stated.m, stated.m});
  const Runtime tuner({.cache_dir = cache.path()});
  const TuneReport report = tuner.tune(manifest, {.candidates = 4});
  EXPECT_THAT(report.failures, testing::IsEmpty());
  EXPECT_EQ(report.timed, std::ssize(cases));
  EXPECT_EQ(tuner.tune(manifest).known, std::ssize(cases));
  tuner.warm(manifest);

  const Runtime serving({.cache_dir = cache.path(), .on_miss = OnMiss::fail});
  for (const Case& stated : cases) {
    const CaseData data(stated);
    ASSERT_TRUE(is_right(data));
    const CaseData::Bits untuned = data.bits();
    const auto call = [&](const GemmArgs& args) {
      serving.plan(data.problem()).run(args, stream());
    };
    EXPECT_TRUE(data.is_right_after(call, "tuned"));
    EXPECT_TRUE(data.starts_like(untuned, "tuned"));
  }
}

}  // namespace
}  // namespace tilejit::gemm
