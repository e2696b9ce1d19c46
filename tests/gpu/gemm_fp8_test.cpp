// FP8 inputs and outputs, and their scales.

#include <bit>

#include "tests/gpu/gemm_test.hpp"

namespace tilejit::gemm {
namespace {

using GemmFp8Tiles = GemmCasesTest;

class GemmFp8 : public GemmCasesTest {
 protected:
  void SetUp() override {
    GemmCasesTest::SetUp();
    if (!IsSkipped() && !HasFailure() && !Gpu::get().target.has_fp8()) GTEST_SKIP() << "no FP8";
  }
};

TEST_F(GemmFp8Tiles, EachWithBlockScales) {
  check_tiles(Tiles::all, {{"n=603 k=1099 dtype=e4m3 scaling=block", 301}});
}

TEST_F(GemmFp8Tiles, SomeWithOtherScalesAndDtypes) {
  const verify::Arrangement batch = {.batch = 2, .fit = Fit::padded, .scales = Major::row};
  check_tiles(Tiles::one_of_each_height,
              {{"n=603 k=1099 dtype=e4m3", 301, batch},
               {"n=603 k=1099 dtype=e4m3 scaling=row out_dtype=f16", 301, batch},
               {"n=603 k=1099 dtype=e4m3 scaling=block out_dtype=f32", 301, batch},
               {"n=603 k=400 dtype=e5m2 out_dtype=f32", 301},
               {"n=603 k=400 dtype=e5m2 b_dtype=e4m3", 301},
               {"n=603 k=400 dtype=e4m3 b_dtype=e5m2", 301},
               {"n=603 k=400 dtype=bf16 out_dtype=e4m3", 301, batch}});
}

TEST_F(GemmFp8, TheCheckCatchesOneWrongScaleOrMissingStep) {
  const Case stated = {"n=256 k=7168 dtype=e4m3 scaling=block", 64};
  const CaseData rescaled(stated);
  ASSERT_TRUE(is_right(rescaled));
  set_bytes(rescaled.args().b_scales, 1, 55, 1, 0);
  EXPECT_FALSE(is_right(rescaled));

  const CaseData shifted(stated);
  ASSERT_TRUE(is_right(shifted));
  const Tensor scales = shifted.args().a_scales;
  Buffer::copy(scales.data(), static_cast<float*>(scales.data()) + scales.strides()[1],
               64 * sizeof(float));
  EXPECT_FALSE(is_right(shifted));

  const CaseData shortened(stated);
  ASSERT_TRUE(is_right(shortened));
  for (int row = 0; row < 64; ++row) set_bytes(shortened.args().a, row, 7168 - 32, 32, 0);
  EXPECT_FALSE(is_right(shortened));
}

TEST_F(GemmFp8, ScalesAndOutputsInAnyLayout) {
  std::vector<std::vector<Case>> lists;
  for (const char* words :
       {"n=300 k=400 dtype=e4m3 scaling=block", "n=300 k=400 dtype=e4m3 scaling=row",
        "n=300 k=400 dtype=e4m3 scaling=block out_dtype=e4m3"}) {
    std::vector<Case>& cases = lists.emplace_back();
    for (const int64_t m : {200, 131, 7}) {
      for (const Fit fit : {Fit::packed, Fit::padded, Fit::awkward}) {
        for (const Major scales : {Major::column, Major::row}) {
          cases.push_back({words, m, {.fit = fit, .scales = scales}});
        }
      }
    }
  }
  check_alike(lists);
}

TEST_F(GemmFp8, RowScalesAsVectorsOrOneElement) {
  const CaseData data({"n=300 k=400 dtype=e4m3 scaling=row", 131, {}});
  for (const auto& [of_a, of_b] : {std::pair{131, 300}, {1, 300}, {131, 1}}) {
    GemmArgs args = data.args();
    args.a_scales = Tensor(args.a_scales.data(), DType::f32, {of_a});
    args.b_scales = Tensor(args.b_scales.data(), DType::f32, {of_b});
    data.outputs().front().poison();
    planned(data)(args);
    EXPECT_EQ(verify::GemmReference(data.problem(), args).check(args), std::nullopt)
        << of_a << " by " << of_b << " scales; " << choice_for(data);
  }
}

TEST_F(GemmFp8, EdgeBlocksMayBePartial) {
  std::vector<Case> cases;
  for (const int64_t m : {1, 130}) {
    for (const auto& [n, k] : {std::pair{1, 1}, {127, 129}, {128, 128}, {129, 127}, {2112, 272}}) {
      for (const char* out : {"bf16", "e4m3"}) {
        cases.push_back(
            {fmt::format("n={} k={} dtype=e4m3 scaling=block out_dtype={}", n, k, out), m});
      }
    }
  }
  check_each(cases);
}

TEST_F(GemmFp8, StridedBatches) {
  std::vector<Case> cases;
  for (const char* words : {"n=300 k=400 dtype=e4m3", "n=300 k=400 dtype=e4m3 scaling=row",
                            "n=300 k=400 dtype=e4m3 scaling=block",
                            "n=300 k=400 dtype=e4m3 scaling=block out_dtype=e4m3"}) {
    for (const int64_t m : {7, 131}) cases.push_back({words, m, {.batch = 5, .fit = Fit::awkward}});
  }
  check_each(cases);
}

// Up to 128 rows, an e4m3 output is quantised by a second launch.
TEST_F(GemmFp8, ARowHasTheSameBitsWhateverM) {
  std::vector<std::vector<Case>> lists;
  for (const char* words :
       {"n=1100 k=1040 dtype=e4m3 scaling=block out_dtype=f32",
        "n=1100 k=1040 dtype=e4m3 out_dtype=f32",
        "n=1100 k=1040 dtype=e4m3 scaling=block out_dtype=e4m3 epilogue=silu(gate)*up",
        "n=1100 k=1040 dtype=f16 out_dtype=e4m3"}) {
    std::vector<Case>& cases = lists.emplace_back();
    for (const int64_t m : {1500, 129, 128, 33, 1}) cases.push_back({words, m});
  }
  check_alike(lists);
}

TEST_F(GemmFp8, AGroupOfZerosIsQuantisedToZeros) {
  for (const int64_t m : {7, 131}) {
    const CaseData data({"n=300 k=400 dtype=e4m3 scaling=block out_dtype=e4m3", m});
    for (int row = 128; row < 256; ++row) set_bytes(data.args().b, row, 0, 400, 0);
    ASSERT_TRUE(is_right(data));
    const CaseData::Bits bits = data.bits();
    for (int64_t row = 0; row < m; ++row) {
      const auto first = bits[0].begin() + row * 300 + 128;
      ASSERT_THAT(std::vector(first, first + 128), testing::Each(testing::AnyOf(0, 0x80)))
          << m << " " << row;
      ASSERT_EQ(std::bit_cast<float>(bits[1][row * 3 + 1]), 0x1p-126F) << m << " " << row;
    }
  }
}

TEST_F(GemmFp8, ScalesAreNotReadUntilTheKernelInFrontHasEnded) {
  for (const char* words : {"n=300 k=400 dtype=e4m3", "n=300 k=400 dtype=e4m3 scaling=row",
                            "n=300 k=400 dtype=e4m3 scaling=block"}) {
    for (const int64_t m : {7, 131}) {
      const CaseData data({words, m, {}, {}, {.constant_weights = true}});
      EXPECT_TRUE(waits_for(data.args().a_scales, data)) << "a_scales";
      EXPECT_TRUE(waits_for(data.args().b_scales, data)) << "b_scales";
    }
  }
}

TEST_F(GemmFp8, MemcheckScales) {
  std::vector<Case> cases;
  for (const int64_t m : {7, 131}) {
    cases.push_back({"n=300 k=400 dtype=e4m3 scaling=row", m, {.fit = Fit::bare}});
    cases.push_back({"n=300 k=400 dtype=e4m3 scaling=block", m, {.fit = Fit::bare}});
    cases.push_back({"n=300 k=400 dtype=e4m3 scaling=block out_dtype=e4m3",
                     m,
                     {.fit = Fit::bare, .scales = Major::row}});
  }
  check_each(cases);
}

}  // namespace
}  // namespace tilejit::gemm
