#include "tests/cli/command.hpp"

namespace tilejit {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST_F(Command, DemoCompilesCachesAndSaysThatItLaunchedNothing) {
  const Outcome demo = tilejit("demo --json", "TILEJIT_CACHE_DIR=");
  ASSERT_EQ(demo.status, 0) << demo.err;
  const auto report = demo.json();
  EXPECT_EQ(report["target"], "sm_90a");
  EXPECT_EQ(report["compiled_cold"], 3);
  EXPECT_EQ(report["compiled_warm"], 0);
  EXPECT_THAT(report["launched"].get<std::string>(), testing::StartsWith("nothing: "));
}

TEST_F(Command, ASecondProcessCompilesNothing) {
  const std::string warm = "warm gemm m=1..16 n=256 k=256 dtype=f16 --json";
  const auto cold = tilejit(warm).json();
  EXPECT_GT(cold["kernels"], 1);
  EXPECT_EQ(cold["compiled"], cold["kernels"]);
  std::filesystem::rename(folder_.path() / "cache", folder_.path() / "moved");
  const auto again = tilejit(warm + " --cache-dir moved", "PATH=").json();
  EXPECT_EQ(again["compiled"], 0);
  EXPECT_EQ(again["cached"], cold["kernels"]);
}

TEST_F(Command, EmitPrintsOneCompleteKernelForTheTarget) {
  const std::string emit = "emit gemm m=16 n=4096 k=4096 dtype=bf16";
  EXPECT_THAT(tilejit(emit).out, AllOf(HasSubstr("__global__"), HasSubstr("m64n16k16")));
  EXPECT_THAT(tilejit(emit + " --target a100").out,
              AllOf(HasSubstr("mma.sync"), Not(HasSubstr("wgmma.mma_async"))));
  EXPECT_EQ(tilejit(emit + " >/dev/full").status, 1);
}

TEST_F(Command, EveryOpIsExplainedByAKernelThatNamesIt) {
  for (const std::string problem : {"copy dtype=u8", "fill dtype=u8", "scan dtype=i32",
                                    "sort dtype=u8", "quantize dtype=f16"}) {
    const Outcome explained = tilejit("explain --json " + problem);
    ASSERT_EQ(explained.status, 0) << problem << ": " << explained.err;
    EXPECT_THAT(explained.json()["kernel"].get<std::string>(),
                testing::StartsWith("tilejit_" + problem.substr(0, problem.find(' '))));
  }
}

TEST_F(Command, ExplainGivesTheKernelAndItsRivals) {
  const auto report = tilejit("explain gemm m=512 n=4096 k=4096 dtype=bf16 --json").json();
  EXPECT_GT(report["registers"], 64);
  EXPECT_GT(report["shared_bytes"], 100000);
  EXPECT_EQ(report["tile"], report["fastest_by_model"][0]["tile"]);
  EXPECT_THAT(tilejit("explain gemm m=1 n=4096 k=1733 dtype=bf16").out, HasSubstr("wgmma"));
  EXPECT_THAT(tilejit("explain gemm m=1 n=200000 k=1733 dtype=bf16").out,
              AllOf(HasSubstr("general"), HasSubstr("16 bytes")));
}

TEST_F(Command, InfoSaysWhatToDoAboutWhatIsMissing) {
  const Outcome info = tilejit("info --json", "TILEJIT_NVRTC=/nowhere/libnvrtc.so");
  EXPECT_EQ(info.status, 0);
  EXPECT_THAT(info.json()["nvrtc"]["error"].get<std::string>(), HasSubstr("12.4 or newer"));
  EXPECT_THAT(info.json()["driver"]["error"].get<std::string>(), HasSubstr("NVIDIA driver"));
}

TEST_F(Command, RefusedInputExitsWith1AndAWrongCallWith2) {
  for (const auto& [arguments, status, message] :
       {std::tuple{"emit gemm m=-1 n=8 k=8 dtype=bf16", 1, "m is -1"},
        {"emit gemm m=1..9 n=8 k=8 dtype=bf16", 1, "give one"},
        {"warm gemm m=1 n=8 k=8 dtype=bf16 tile=4", 1, "unknown key \"tile\""},
        {"run gemm m=1 n=8 k=8 dtype=bf16", 1, "NVIDIA driver"},
        {"info --target v100", 1, "\"v100\""},
        {"emit", 2, "problem is required"},
        {"info --fast", 2, "--fast"},
        {"", 2, "subcommand"}}) {
    const Outcome outcome = tilejit(arguments);
    EXPECT_EQ(outcome.status, status) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(message)) << arguments;
    EXPECT_EQ(outcome.out, "") << arguments;
  }
}

TEST_F(Command, AGpuStandsInForAnotherCardOnAllItsSms) {
  const std::string hopper =
      "LD_LIBRARY_PATH=" TILEJIT_MOCKS " MOCK_DRIVER_VERSION=99000 MOCK_QUIET=1";
  const std::string explain = "explain gemm m=512 n=512 k=512 dtype=bf16 --json";
  const auto report = tilejit(explain, hopper + " TILEJIT_STAND_IN=l40s").json();
  EXPECT_EQ(report["target"].dump(), R"({"architecture":"sm_89","sms":114})");
  EXPECT_THAT(report["path"].get<std::string>(), HasSubstr("general"));
}

}  // namespace
}  // namespace tilejit
