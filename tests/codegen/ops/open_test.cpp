#include "codegen/ops/open.hpp"

#include <set>

#include <nlohmann/json.hpp>

#include "codegen/ops/gemm/select/selector.hpp"
#include "codegen/ops/table.hpp"
#include "tests/codegen/ops/gemm/variants.hpp"
#include "tests/refusal.hpp"
#include "tilejit/problem.hpp"

namespace tilejit {
namespace {

/// The open problem's kernels include the core of this one.
void expect_covered(const Problem& problem) {
  SCOPED_TRACE(problem.json());
  const auto open = read_op(without_sizes(parse_json(problem.json())))->kernels(kDefaultTarget);
  std::set<std::string> warmed;
  for (const int kernel : open->needed_for({})) warmed.insert(open->emit(kernel).text);
  const auto sized = read_op(parse_json(problem.json()))->kernels(kDefaultTarget);
  ASSERT_FALSE(sized->core().empty());
  for (const int kernel : sized->core()) {
    const KernelSource source = sized->emit(kernel);
    EXPECT_TRUE(warmed.contains(source.text)) << source.name;
  }
}

TEST(OpenProblem, HasTheCoreOfProblemsWithSizes) {
  expect_covered(Problem(Gemm{.n = 200, .k = 4096, .split_k = true}));
  expect_covered(Problem(Gemm{.n = 3, .k = 77, .out_dtype = DType::e4m3}));
  expect_covered(Problem(Gemm{.n = 4096, .k = 768, .b_format = "int4_g128"}));
  expect_covered(Problem(Moe{
      .hidden = 2880, .intermediate = 1440, .experts = 300, .top_k = 4, .weight_format = "mxfp4"}));
  expect_covered(Problem(Moe{.hidden = 7168,
                             .intermediate = 256,
                             .experts = 65536,
                             .top_k = 200,
                             .weight_dtype = DType::e4m3}));
}

TEST(OpenProblem, ItsWidthsHaveEveryNumberOfParts) {
  std::set<int> covered;
  for (const int64_t width : kWidthsOfAllParts) covered.insert(parts_of_k(width, width));
  std::set<int> possible;
  for (int64_t k = 0; k <= 1 << 20; k += 128)
    possible.insert({parts_of_k(1, k), parts_of_k(1 << 20, k)});
  EXPECT_EQ(covered, possible);
}

std::vector<Gemm> problems_of_every_format() {
  std::vector<Gemm> problems = gemm::plain_problems();
  llvm::append_range(problems, gemm::featured_problems());
  for (Gemm& problem : problems) problem.n = problem.k = 4096;
  for (const Format& format : packed_formats()) {
    for (const int64_t width : kWidthsOfAllParts) {
      for (const char* epilogue : {"", "silu(gate) * up"})
        problems.push_back(
            {.n = width, .k = width, .epilogue = epilogue, .b_format = std::string(format.name)});
    }
  }
  return problems;
}

/// A kernel that is meant for some number of rows is meant for fewer.
TEST(OpenProblem, EveryPipelineHasACoreKernelForAnyWork) {
  for (const char* name : {"h100", "a100", "a10", "l40s", "b200", "sm_120"}) {
    const Target target = parse_target(name);
    for (const Gemm& problem : problems_of_every_format()) {
      const gemm::Variant variant = gemm::variant_of(problem);
      if (gemm::gpu_needed_for(variant, target)) continue;
      SCOPED_TRACE(name + Problem(problem).json());
      const gemm::Selector selector(problem, variant, target);
      EXPECT_LE(selector.core().size(), 14);
      const gemm::Work work = selector.work(1, 1 << 20);
      for (const gemm::Pipeline* pipeline : selector.pipelines()) {
        const int index = selector.select(work, *pipeline, gemm::Among::core).kernel;
        const gemm::Kernel& kernel = *selector.kernels()[index];
        EXPECT_TRUE(kernel.is_in_core() && kernel.is_meant_for(work) &&
                    &kernel.pipeline() == pipeline);
      }
    }
  }
}

TEST(OpenProblem, IsSpeltWithNoSizes) {
  const auto spelt = [](std::string_view text) { return Problem::from_json(text).json(); };
  EXPECT_EQ(spelt(R"({"op":"GEMM","m":"1..8","dtype":"half","grouping":"none"})"),
            R"({"op":"gemm","dtype":"f16"})");
  for (const char* text : {R"({"op":"gemm","dtype":"bf16","grouping":"sorted"})",
                           R"({"op":"moe","dtype":"bf16","weight_format":"nvfp4"})"})
    EXPECT_EQ(spelt(text), text);
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {R"({"op":"gemm","m":1,"n":8,"dtype":"bf16"})", "k is missing"},
           {R"({"op":"moe","tokens":1,"intermediate":8,"dtype":"bf16"})", "hidden is missing"},
           {R"({"op":"gemm"})", "dtype is missing"},
           {R"({"op":"gemm","m":-1,"dtype":"bf16"})", "m is -1"},
           {R"({"op":"gemm","N":8,"K":8,"dtype":"bf16"})", "unknown key"}}) {
    const auto read = [stated = text] { Problem::from_json(stated); };
    EXPECT_THAT(read, is_refused(message));
  }
}

}  // namespace
}  // namespace tilejit
