// Calls from many threads at once, through the dispatcher and the selector.

#include <bit>
#include <latch>

#include "codegen/ops/gemm/select/selector.hpp"
#include "tests/threads/threads_test.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit {
namespace {

GemmArgs imaginary_call(const Gemm& problem, int64_t m) {
  const auto at = [](int64_t index) { return std::bit_cast<void*>(index << 41); };
  return {.a = Tensor(at(1), problem.dtype, {m, problem.k}),
          .b = Tensor(at(2), problem.dtype, {problem.n, problem.k}),
          .out = Tensor(at(3), problem.dtype, {m, problem.n}),
          .workspace = Tensor(at(4), DType::u8, {1 << 24})};
}

TEST_F(Threads, FirstCallsAndPreparationLoadEachKernelOnce) {
  const std::array<Gemm, 2> problems = {
      {{.n = 4096, .k = 4096}, {.n = 128, .k = 4096, .dtype = DType::f16, .split_k = true}}};
  const auto call_all = [&](const Runtime& runtime, int thread) {
    for (const Gemm& problem : problems) {
      if (thread == 0) runtime.plan(problem).prepare({1, 40});
      for (int64_t m = 1; m <= 40; m += 3) runtime.plan(problem).run(imaginary_call(problem, m));
    }
    runtime.gemm(imaginary_call(problems[0], 9));
  };
  const Runtime shared({.cache_dir = folder_.path(), .record = folder_.path() / "calls.json"});
  std::latch start(8);
  on_eight_threads([&](int thread) {
    start.arrive_and_wait();
    call_all(shared, thread);
  });
  const Runtime alone({.cache_dir = folder_.path()});
  call_all(alone, 0);
  EXPECT_GT(alone.counters().loads, 2);
  EXPECT_EQ(shared.counters().loads, alone.counters().loads);
  EXPECT_EQ(shared.counters().compiles, alone.counters().loads);
}

TEST_F(Threads, ShareCatalogsAndOneSelectorsChoices) {
  const Gemm problem = {.n = 6144, .k = 4096};
  const auto choices_of = [](const gemm::Selector& selector) {
    std::vector<int> kernels;
    for (int64_t m = 1; m < 600; m += 37)
      kernels.push_back(selector.select(selector.work(1, m), *selector.pipelines().front()).kernel);
    return kernels;
  };
  const gemm::Selector shared(problem, {}, kDefaultTarget);
  const std::vector<int> expected = choices_of({problem, {}, kDefaultTarget});
  std::latch start(8);
  on_eight_threads([&](int thread) {
    start.arrive_and_wait();
    const Major major = thread % 2 == 0 ? Major::row : Major::column;
    EXPECT_FALSE(gemm::catalog(gemm::variant_of({.a_major = major, .b_major = Major::column}),
                               kDefaultTarget)
                     .empty());
    EXPECT_EQ(choices_of(shared), expected);
  });
}

}  // namespace
}  // namespace tilejit
