#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "codegen/ops/gemm/op.hpp"
#include "templates/gemm/params.cuh"
#include "tests/seeded.hpp"

namespace tilejit::gemm {
namespace {

void* imaginary_address(int index) { return std::bit_cast<void*>(int64_t{index} << 41); }

/// The parameters of each launch of a call with packed operands and the smallest workspace.
std::vector<GemmParams> launches_of(const Gemm& problem, int64_t m, const Target& target,
                                    const LaunchOptions& options = {}) {
  const auto op = make_op(problem);
  std::vector<Operand> operands = {
      {"a", Tensor(imaginary_address(1), problem.dtype, {m, problem.k})},
      {"b", Tensor(imaginary_address(2), problem.dtype, {problem.n, problem.k})},
      {"out", Tensor(imaginary_address(3), problem.dtype, {m, problem.n})}};
  const int64_t bytes = op->workspace_bytes({"gemm", operands});
  operands.push_back({"workspace", Tensor(imaginary_address(4), DType::u8, {bytes})});
  const Call call = {"gemm", operands, options};
  EXPECT_EQ(op->check(call), m);
  const auto set = op->kernels(target);
  std::vector<GemmParams> launches;
  set->bind(call, [&](const Launch& launch) {
    EXPECT_THAT(set->needed_for({m, m}), testing::Contains(launch.kernel));
    EXPECT_TRUE(options.sm_budget == 0 || launch.blocks <= options.sm_budget);
    for (const TensorMapSpec& map : launch.maps) {
      if (map.rank == 0) continue;
      EXPECT_EQ(why_refused(map), std::nullopt);
    }
    const bool copies_inputs = launch.kernel == set->size() - 1;
    if (!copies_inputs)
      launches.push_back(*static_cast<const GemmParams*>(launch.arguments.back()));
  });
  if (launches.size() == 2) {
    EXPECT_LE(4 * launches[1].k * m * problem.n, bytes);
  }
  return launches;
}

TEST(SplitK, ThePartsCoverKAndAreTheSameOnEveryGpuAndBudget) {
  Seeded random(2);
  int splits = 0;
  for (int i = 0; i < 200 && !HasFailure(); ++i) {
    const Gemm problem = {.n = random.size(600), .k = 64 * random.size(300), .split_k = true};
    const int64_t m = random.size(6000);
    SCOPED_TRACE(make_op(problem, {m, m})->to_json().dump());
    const auto launches = launches_of(problem, m, kDefaultTarget);
    const auto elsewhere = launches_of(problem, m, parse_target("a100"), {.sm_budget = 7});
    ASSERT_EQ(launches.size(), elsewhere.size());
    EXPECT_EQ(launches[0].k, elsewhere[0].k);
    if (launches.size() == 1) continue;
    ++splits;
    EXPECT_EQ(launches[0].k * launches[1].k, problem.k);
    EXPECT_EQ(launches[0].b[0].batch_stride, launches[0].k);
    EXPECT_EQ(launches[0].out.data, launches[1].a.data);
    EXPECT_EQ(launches[0].out.batch_stride, launches[1].a.batch_stride);
  }
  EXPECT_GT(splits, 30);
}

TEST(SplitK, IsForNarrowOutputsAndOnlyWhereAllowed) {
  const auto launches = [](const Gemm& problem) {
    return launches_of(problem, 16, kDefaultTarget).size();
  };
  EXPECT_EQ(launches({.n = 256, .k = 7168, .split_k = true}), 2);
  EXPECT_EQ(launches({.n = 256, .k = 7168}), 1);
  EXPECT_EQ(launches({.n = 256, .k = 7169, .split_k = true}), 1);
  EXPECT_EQ(launches({.n = 6144, .k = 4096, .split_k = true}), 1);
}

TEST(SplitK, AWorkspaceAlsoServesFewerRows) {
  for (const Gemm& problem : {Gemm{.n = 256, .k = 7168, .split_k = true},
                              Gemm{.n = 256, .k = 7168, .out_dtype = DType::e4m3}}) {
    int64_t before = 1;
    for (const int64_t m : {1, 128, 129, 4096, 100000}) {
      const int64_t bytes = make_op(problem)->workspace_bytes(
          {"gemm", Operands{{"out", Tensor(nullptr, DType::bf16, {m, 256})}}});
      EXPECT_GE(bytes, std::exchange(before, bytes)) << m;
    }
  }
}

}  // namespace
}  // namespace tilejit::gemm
