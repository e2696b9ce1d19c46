#include "tilejit/problem.hpp"

#include <vector>

#include "codegen/base/target.hpp"
#include "codegen/ops/table.hpp"
#include "tests/refusal.hpp"

namespace tilejit {
namespace {

std::string from_words(const std::vector<std::string>& words) {
  return Problem::from_words(words).json();
}

TEST(Problem, EverySpellingGivesOneForm) {
  const std::string expected = R"({"op":"gemm","m":"1..8192","n":4096,"k":512,"dtype":"bf16"})";
  EXPECT_EQ(Problem({.n = 4096, .k = 512}, {1, 8192}).json(), expected);
  EXPECT_EQ(Problem::from_json(expected).json(), expected);
  EXPECT_EQ(from_words({"gemm", "dtype=BF16", "k=512", "n=4096", "m=1..8192", "batch=1"}),
            expected);
  EXPECT_EQ(Problem::from_json("\xEF\xBB\xBF{\r\n"
                               R"("k":512.0, "n":"4096", "m":"1 .. 8192", "a_major":"Row",)"
                               R"("dtype":"torch.bfloat16", "out_dtype":"bfloat16", "op":"GEMM"})")
                .json(),
            expected);
}

TEST(Problem, KeepsEveryOption) {
  const std::string text =
      R"({"op":"gemm","m":5,"n":6,"k":7,"dtype":"f16","out_dtype":"f32","a_major":"column",)"
      R"("b_major":"column","sm_budget":8,"batch":3})";
  EXPECT_EQ(Problem::from_json(text).json(), text);
}

TEST(Problem, StructsHaveOnePlanKeyExactlyIfTheyHaveOneEntry) {
  const auto expect_alike = [](const auto& problems) {
    for (const auto& x : problems) {
      for (const auto& y : problems) {
        EXPECT_EQ(plan_key_of(x).view() == plan_key_of(y).view(), entry_of(x) == entry_of(y))
            << entry_of(x) << entry_of(y);
      }
    }
  };
  using enum DType;
  expect_alike(std::vector<Gemm>{{},
                                 {.n = 1},
                                 {.k = 1},
                                 {.dtype = f16},
                                 {.out_dtype = bf16},
                                 {.out_dtype = f32},
                                 {.a_major = Major::column},
                                 {.b_major = Major::column},
                                 {.sm_budget = 1},
                                 {.b_dtype = bf16},
                                 {.b_dtype = e5m2},
                                 {.scaling = Scaling::row},
                                 {.epilogue = "acc"},
                                 {.operands = {{"x"}}},
                                 {.operands = {{"y"}}},
                                 {.operands = {{"x", EpilogueOperand::Kind::row}}},
                                 {.operands = {{"x", {}, f16}}},
                                 {.grouping = Grouping::sorted},
                                 {.groups = 1},
                                 {.split_k = true},
                                 {.scale_fmt = ScaleFormat::ue8m0}});
  expect_alike(std::vector<Scan>{{},
                                 {.out_dtype = i32},
                                 {.out_dtype = i64},
                                 {.accumulator = i64},
                                 {.combine = Scan::Operator::min},
                                 {.body = "x"},
                                 {.split = 5}});
  expect_alike(std::vector<Sort>{
      {}, {.value_dtype = bf16}, {.descending = true}, {.max_key = 0}, {.max_key = 1}});
  expect_alike(std::vector<Fill>{{}, {.pattern = Uniform{7}}, {.pattern = Normal{}}});
}

TEST(Problem, RefusalsNameTheKeyAndTheRule) {
  const auto with = [](const std::string& key, const std::string& value) {
    return [=] {
      std::vector<std::string> words = {"gemm", "m=1", "n=8", "k=8", "dtype=bf16"};
      std::erase_if(words, [&](const std::string& word) { return word.starts_with(key + "="); });
      words.push_back(key + "=" + value);
      from_words(words);
    };
  };
  EXPECT_THAT(with("dtyp", "f16"), is_refused("unknown key \"dtyp\"", "did you mean \"dtype\""));
  EXPECT_THAT(with("n", "-1"), is_refused("n is -1", "0 to 2^30"));
  EXPECT_THAT(with("k", "4000000000"), is_refused("k is 4000000000", "0 to 2^30"));
  EXPECT_THAT(with("k", "99999999999999999999"), is_refused("k is", "64 bits"));
  EXPECT_THAT(with("n", "4k"), is_refused("n is \"4k\"", "whole number"));
  EXPECT_THAT(with("m", "9..3"), is_refused("m is 9..3", "ascend"));
  EXPECT_THAT(with("m", "1.."), is_refused("m is \"1..\"", "1..8192"));
  EXPECT_THAT(with("dtype", "f32"), is_refused("dtype", "f32", "bf16, f16, e4m3 or e5m2"));
  EXPECT_THAT(with("dtype", "int4\n"), is_refused("dtype", "\"int4\\n\" is not a dtype"));
  EXPECT_THAT(with("out_dtype", "f16"),
              is_refused("out_dtype", "bf16 like the inputs, f32 or e4m3"));
  EXPECT_THAT(with("a_major", "diagonal"), is_refused("a_major", "row or column"));
  EXPECT_THAT(with("sm_budget", "4294967304"), is_refused("sm_budget is \"4294967304\""));
  EXPECT_THAT([] { Problem({.n = 1 << 30, .k = 1 << 30}, {1, 1}); }, is_refused("b", "2^40 bytes"));
  EXPECT_THAT([] { from_words({"gemm", "m=1", "n=8", "k=8"}); }, is_refused("dtype is missing"));
  EXPECT_THAT([] { from_words({"gemm", "m=1", "m=2"}); }, is_refused("\"m\" is given twice"));
  EXPECT_THAT([] { from_words({"gemm", "m"}); }, is_refused("key=value"));
  EXPECT_THAT([] { from_words({"conv"}); }, is_refused("unknown op \"conv\"", "gemm"));
}

TEST(Problem, BadJsonIsRefusedWithItsPlace) {
  const auto reading = [](const std::string& text) { return [=] { Problem::from_json(text); }; };
  EXPECT_THAT(reading("{\n\"op\": gemm}"), is_refused("line 2"));
  EXPECT_THAT(reading(R"({"op":"gemm","n":1,"n":2})"), is_refused("\"n\" is given twice"));
  EXPECT_THAT(reading(std::string(100000, '[')), is_refused("nests over 32"));
  EXPECT_THAT(reading("[1]"), is_refused("names its op"));
  EXPECT_THAT(reading(R"({"op":"gemm","m":1.5})"), is_refused("m is 1.5"));
}

TEST(Target, APresentGpuHasTheRatesOfItsCardOrElseOfItsArchitecture) {
  const auto memory_of = [](int sm_count, std::string_view name) {
    return identify_target(90, sm_count, name).rates.memory_gb_per_second;
  };
  EXPECT_EQ(memory_of(132, "NVIDIA H100 80GB HBM3"), 3350);
  EXPECT_EQ(memory_of(132, "NVIDIA H200"), 4800);
  EXPECT_EQ(memory_of(114, "NVIDIA H100 PCIe"), 2000);
  EXPECT_EQ(memory_of(78, "NVIDIA H20"), 4000);
  EXPECT_EQ(memory_of(60, "NVIDIA H200 MIG 3g.71gb"), 3350);
}

TEST(Target, AStandInNeedsTheCardsInstructionsAndSharedMemory) {
  const Target rtx5090 = standing_in_for("rtx5090", parse_target("h100-pcie"));
  EXPECT_EQ(rtx5090.name(), "sm_120:114");
  EXPECT_EQ(rtx5090.stand_in_sm, 90);
  EXPECT_EQ(standing_in_for("a10", parse_target("l4")).name(), "sm_86:58");
  for (const auto& cards : {std::pair{"l4", "a10"}, {"a100", "l4"}, {"h100", "b200"}}) {
    EXPECT_THAT([&] { standing_in_for(cards.first, parse_target(cards.second)); },
                is_refused("cannot stand in"));
  }
}

TEST(Target, ReadsCardsAndArchitectures) {
  EXPECT_EQ(parse_target("H100"), parse_target("sm_90a"));
  EXPECT_EQ(parse_target("sm_90").architecture(), "sm_90a");
  EXPECT_EQ(parse_target("a100").architecture(), "sm_80");
  EXPECT_EQ(parse_target("sm_90a:114"), parse_target("h100-pcie"));
  EXPECT_THAT([] { parse_target("sm_75"); }, is_refused("\"sm_75\"", "sm_80"));
  EXPECT_THAT([] { parse_target("h100:0"); }, is_refused("number of SMs"));
}

}  // namespace
}  // namespace tilejit
