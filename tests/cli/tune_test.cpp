// The tuner on the mock driver, whose times and results the tests choose.

#include "tests/cli/command.hpp"
#include "tests/files.hpp"

namespace tilejit {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

// Its weights are large, so that a timing goes round few copies.
const std::string kLayer = " gemm n=8192 k=8192 dtype=bf16 ";

class Tuning : public Command {
 protected:
  Outcome on_gpu(const std::string& arguments, const std::string& variables = "") const {
    return tilejit(arguments + " --json", "LD_LIBRARY_PATH='" TILEJIT_MOCKS
                                          "' MOCK_DRIVER_VERSION=99000 MOCK_QUIET=1 " +
                                              variables);
  }

  std::string tile_on_gpu(const std::string& m, const std::string& variables = "") const {
    return on_gpu("explain" + kLayer + "m=" + m, variables).json()["tile"];
  }

  /// The best tile for M = 16 but the default, and but the one for large batches that is warmed
  /// too.
  std::string rival() const {
    const auto report = on_gpu("explain" + kLayer + "m=16").json();
    const auto batched = on_gpu("explain" + kLayer + "m=16 batch=1024").json();
    for (const auto& candidate : report["fastest_by_model"]) {
      if (candidate["tile"] != report["tile"] && candidate["tile"] != batched["tile"])
        return candidate["tile"];
    }
    return "none";
  }

  fs::path record() const { return files_under(folder_.path() / "cache/tuning").at(0); }
};

TEST_F(Tuning, AWinnerServesItsBucketCardAndBudgetAndOutlivesPruning) {
  const std::string winner = rival();
  const Outcome tuned = on_gpu("tune" + kLayer + "m=12 --candidates 6", "MOCK_FAST=" + winner);
  ASSERT_EQ(tuned.status, 0) << tuned.err;
  EXPECT_EQ(tuned.json()["improved"], 1);

  ASSERT_EQ(tilejit("cache clear").status, 0);
  ASSERT_EQ(tilejit("cache prune --max-size 1").status, 0);
  EXPECT_EQ(tile_on_gpu("9"), winner);
  EXPECT_EQ(tile_on_gpu("16"), winner);
  const auto is_tuned = [&](const std::string& words, const std::string& variables = "") {
    return on_gpu("explain" + kLayer + words, variables).json()["tuned"].get<bool>();
  };
  EXPECT_TRUE(is_tuned("m=16"));
  EXPECT_FALSE(is_tuned("m=8"));
  EXPECT_FALSE(is_tuned("m=16 batch=2"));
  EXPECT_FALSE(is_tuned("m=16 sm_budget=100"));
  EXPECT_FALSE(is_tuned("m=16", "MOCK_CARD=other"));
}

TEST_F(Tuning, AWarmUpWithNoGpuHonoursTheRecordsOfALayer) {
  const std::string winner = rival();
  ASSERT_EQ(on_gpu("tune" + kLayer + "m=16 --candidates 6", "MOCK_FAST=" + winner).status, 0);
  const std::string warm = "warm" + kLayer + "m=16 --cache-dir shipped --target ";
  ASSERT_EQ(tilejit(warm + "sm_90a:114").status, 0);
  EXPECT_THAT(tilejit("cache ls --cache-dir shipped").out, testing::Not(HasSubstr(winner)));
  tilejit("cache clear");
  ASSERT_EQ(tilejit(warm + "sm_90a:114", "TILEJIT_CACHE_LAYERS=cache").status, 0);
  EXPECT_THAT(tilejit("cache ls --cache-dir shipped").out, HasSubstr(winner));
}

TEST_F(Tuning, ABudgetStopsItAndTheNextRunGoesOnFromTheRoundestSizes) {
  const std::string tune = "tune" + kLayer + "m=9..32 --candidates 2";
  const auto first = on_gpu(tune + " --seconds 0.001").json();
  EXPECT_EQ(first["timed"], 1);
  EXPECT_EQ(first["remaining"], 2);
  EXPECT_EQ(on_gpu(tune + " --seconds 0.001").json()["known"], 1);
  EXPECT_THAT(read(record()), AllOf(HasSubstr("9..16"), HasSubstr("25..32")));
  const auto last = on_gpu(tune).json();
  EXPECT_EQ(last["timed"], 1);
  EXPECT_EQ(last["remaining"], 0);
  EXPECT_EQ(last["improved"], 0);
  EXPECT_THAT(read(record()), testing::Not(HasSubstr("config")));
}

TEST_F(Tuning, ACandidateWithOtherBitsIsReportedAndNeverKept) {
  const std::string wrong = rival();
  const Outcome tuned = on_gpu("tune" + kLayer + "m=16 --candidates 6",
                               "MOCK_FAST=" + wrong + " MOCK_WRONG=" + wrong);
  EXPECT_EQ(tuned.status, 1);
  EXPECT_THAT(tuned.err, AllOf(HasSubstr(wrong), HasSubstr("gives other bits")));
  EXPECT_NE(tile_on_gpu("16"), wrong);
}

TEST_F(Tuning, ARecordThatNamesNoLegalConfigIsIgnoredWithAWarningAndTunedAgain) {
  const std::string usual = tile_on_gpu("16");
  const std::string tune = "tune" + kLayer + "m=16 --candidates 2";
  ASSERT_EQ(on_gpu(tune).status, 0);
  for (const std::string config : {"small_m_16x33x64/1x1", "small_m_8x16x256/1x2"}) {
    std::ofstream(record()) << R"({"version":1,"choices":[{"sizes":"9..16","config":")" << config
                            << "\"}]}";
    const Outcome explained = on_gpu("explain" + kLayer + "m=16");
    EXPECT_EQ(explained.json()["tile"], usual);
    EXPECT_THAT(explained.err, AllOf(HasSubstr("is ignored"), HasSubstr(config)));
  }
  EXPECT_EQ(on_gpu(tune).json()["timed"], 1);
  EXPECT_EQ(on_gpu("explain" + kLayer + "m=16").err, "");
}

TEST_F(Tuning, ANewRecordReplacesThoseOfOtherBucketsThatOverlapIt) {
  const std::string tune = "tune" + kLayer + "m=16 --candidates 2";
  ASSERT_EQ(on_gpu(tune).status, 0);
  std::ofstream(record()) << R"({"version":1,"choices":[{"sizes":"1..8"},{"sizes":"17..24"},
                                 {"sizes":"12..20","config":"gone"},{"sizes":"9..16","gone":1},
                                 {"sizes":"some"}]})";
  EXPECT_EQ(on_gpu(tune).json()["timed"], 1);
  EXPECT_THAT(read(record()), AllOf(HasSubstr("1..8"), HasSubstr("9..16"), HasSubstr("17..24"),
                                    HasSubstr("some"), testing::Not(HasSubstr("gone"))));
}

TEST_F(Tuning, ADamagedFileIsIgnoredAndNotOverwritten) {
  const std::string tune = "tune" + kLayer + "m=16 --candidates 2";
  ASSERT_EQ(on_gpu(tune).status, 0);
  for (const std::string text : {R"({"version":1,"choi)", R"({"version":2})", "[]"}) {
    std::ofstream(record()) << text;
    EXPECT_THAT(on_gpu("explain" + kLayer + "m=16").err, HasSubstr("is ignored"));
    EXPECT_THAT(on_gpu(tune).err, HasSubstr("mend or delete"));
    EXPECT_EQ(read(record()), text);
  }
}

// Records that users hold must stay readable, under these very names.
TEST_F(Tuning, VersionOneOpens) {
  EXPECT_EQ(tile_on_gpu("16", "TILEJIT_CACHE_LAYERS='" TILEJIT_TEST_DATA "/cache_v1'"),
            "small_m_16x80x128");
}

TEST_F(Tuning, EveryKindOfGemmIsTimedAlsoInsideOtherOps) {
  const std::string sizes = " m=8 n=4096 k=8192 ";
  for (const auto& [words, buckets] : std::vector<std::pair<std::string, int>>{
           {"gemm" + sizes +
                "dtype=f16 a_major=column b_major=column 'epilogue=acc*s+r*c+x' "
                "operands=s:scalar,r:row:f32,c:column,x:matrix",
            1},
           {"gemm" + sizes + "dtype=e4m3 scaling=row grouping=masked groups=3", 1},
           {"gemm m=256 n=4096 k=8200 dtype=e4m3 out_dtype=e4m3", 1},
           {"gemm m=8 n=256 k=65536 dtype=bf16 split_k=true", 1},
           {"moe tokens=2 hidden=2048 intermediate=768 experts=16 top_k=2 dtype=bf16 "
            "weight_dtype=e4m3",
            2},
           {"scan dtype=i32", 0}}) {
    const Outcome tuned = on_gpu("tune --candidates 2 " + words, "TILEJIT_ON_MISS=fail");
    ASSERT_EQ(tuned.status, 0) << words << ": " << tuned.err;
    EXPECT_EQ(tuned.json()["timed"], buckets) << words;
  }
}

TEST_F(Tuning, ABucketIsTimedAtItsLargestSizeUnlessItIsTheLast) {
  const auto log_of = [&](const std::string& words) {
    return on_gpu("tune --candidates 2 gemm n=2048 k=2048 dtype=bf16 " + words, "TILEJIT_LOG=debug")
        .err;
  };
  EXPECT_THAT(log_of("m=1..1030 grouping=sorted groups=256"),
              AllOf(HasSubstr("\"size\":1024,"), HasSubstr("\"size\":1030,")));
  EXPECT_THAT(log_of("m=32760..1000000000"), HasSubstr("\"size\":32768,"));
}

TEST_F(Tuning, WhatCannotBeTunedIsNamed) {
  EXPECT_THAT(on_gpu("tune" + kLayer + "m=1 --seconds 0").err, HasSubstr("seconds is 0"));
  EXPECT_THAT(on_gpu("tune" + kLayer + "m=1 --candidates 1").err, HasSubstr("candidates is 1"));
  EXPECT_THAT(on_gpu("tune" + kLayer + "m=1 --target a100").err, HasSubstr("the GPU present"));
  EXPECT_THAT(on_gpu("tune gemm m=1 n=1000000 k=100000 dtype=f16 --candidates 2").err,
              HasSubstr("bytes free"));
  const Outcome without_gpu = tilejit("tune" + kLayer + "m=1");
  EXPECT_EQ(without_gpu.status, 1);
  EXPECT_THAT(without_gpu.err, HasSubstr("driver"));
}

}  // namespace
}  // namespace tilejit
