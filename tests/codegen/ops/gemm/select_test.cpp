#include "codegen/ops/gemm/select/selector.hpp"

#include <gmock/gmock.h>

#include "codegen/base/arithmetic.hpp"
#include "templates/gemm/params.cuh"
#include "tests/codegen/ops/gemm/variants.hpp"
#include "tests/seeded.hpp"
#include "tilejit/problem.hpp"

namespace tilejit::gemm {
namespace {

/// A tensor at a made-up address, which binding never reads.
Tensor imaginary(int index, DType dtype, int64_t batch, int64_t rows, int64_t columns, Major major,
                 bool is_aligned) {
  const auto [lines, length] =
      major == Major::row ? std::pair{rows, columns} : std::pair{columns, rows};
  const int64_t pitch = is_aligned ? round_up(length, 8) : length | 1;
  const Tensor tensor(std::bit_cast<void*>(int64_t{index} << 41), dtype, {batch, lines, length},
                      {lines * pitch, pitch, 1});
  return major == Major::row ? tensor : tensor.transposed();
}

void expect_legal(const Launch& launch, const Tile& tile, const Variant& variant,
                  const Target& target, int sms) {
  const auto& params = *static_cast<const GemmParams*>(launch.arguments.back());
  const UnitGrid& grid = params.grid;
  const int cluster_rows = 1 << grid.cluster.log_rows;
  const int cluster_columns = launch.cluster / cluster_rows;
  EXPECT_LE(launch.cluster, sms == target.sm_count ? 4 : 2);
  const bool is_general = tile.family == kGeneral;
  EXPECT_TRUE(is_general || target.is_hopper());
  EXPECT_LE(launch.shared_bytes, target.shared_bytes());
  EXPECT_EQ(launch.blocks % launch.cluster, 0);
  EXPECT_THAT(launch.blocks / launch.cluster,
              testing::AllOf(testing::Ge(1), testing::Le(grid.count)));
  EXPECT_TRUE(launch.blocks <= sms || (is_general && sms == target.sm_count));
  EXPECT_THAT(grid.band, testing::AllOf(testing::Ge(1), testing::Le(grid.rows)));

  // The last tiles reach the edges, start inside them, and leave no gap after their neighbours.
  EXPECT_GE(grid.last_m + tile.m, params.m);
  EXPECT_GE(grid.last_n + tile.n, params.n);
  EXPECT_LT(grid.last_m, params.m);
  EXPECT_LT(grid.last_n, params.n);
  EXPECT_GE((grid.rows * cluster_rows - 1) * tile.m, grid.last_m);
  EXPECT_GE((grid.columns * cluster_columns - 1) * tile.n, grid.last_n);
  if (is_general) return;

  EXPECT_GE(params.stages, 2);
  for (const TensorMapSpec& map : launch.maps) {
    if (map.rank == 0) continue;
    EXPECT_EQ(why_refused(map), std::nullopt);
  }
  // A stage's barrier expects exactly what its boxes deliver.
  const auto delivered = [&](const TensorMapSpec& map, int rows, Major major, bool is_shared) {
    const int64_t strips = (major == Major::row ? tile.k : rows) / map.box[0];
    return 2 * map.box[0] * map.box[1] * strips * (is_shared ? 2 : 1);
  };
  EXPECT_EQ(params.bytes_per_stage,
            delivered(launch.maps[0], tile.m, variant.a_major, grid.cluster.shares_a) +
                delivered(launch.maps[1], tile.n, variant.b_major, grid.cluster.shares_b));
}

TEST(GemmSelector, EveryLaunchOfASeededSweepIsLegalAndWasListed) {
  Seeded random(1);
  const std::vector<Gemm> problems = plain_problems();
  for (int i = 0; i < 6000 && !HasFailure(); ++i) {
    Gemm problem = problems[i % problems.size()];
    problem.n = random.size(200000);
    problem.k = random.size(30000);
    problem.sm_budget = random.pick({0, 0, 0, 1, 100});
    const Variant variant = variant_of(problem);
    const Target target =
        parse_target(random.pick({"h100", "h100", "h100", "h20", "a100", "sm_120"}));
    const int64_t m = random.size(100000);
    const int64_t batch = random.pick({1, 1, 3, 12});
    const LaunchOptions options = {.sm_budget = random.pick({0, 0, 1, 2, 7, 8, 131}),
                                   .constant_weights = i % 3 == 0};
    SCOPED_TRACE(Problem(problem, {m, m}).json());

    const auto is_aligned = [&] { return random.between(0, 9) > 0; };
    const Tensor a =
        imaginary(1, variant.a.dtype(), batch, m, problem.k, variant.a_major, is_aligned());
    const Tensor b =
        imaginary(2, variant.a.dtype(), 1, problem.n, problem.k, variant.b_major, is_aligned());
    const Tensor out =
        imaginary(3, variant.out.dtype(), batch, m, problem.n, Major::row, is_aligned());
    // With no room for copies, unaligned inputs go to the general kernels as they are.
    const std::array<Operand, 4> operands = {
        {{"a", a}, {"b", b}, {"out", out}, {"workspace", Tensor(nullptr, DType::u8, {0})}}};
    const auto op = make_op(problem);
    ASSERT_EQ(op->check({"gemm", operands, options}), m);

    int sms = target.sm_count;
    for (const int budget : {problem.sm_budget, options.sm_budget}) {
      if (budget > 0) sms = std::min(sms, budget);
    }
    const auto set = op->kernels(target);
    int launches = 0;
    set->bind({"gemm", operands, options}, [&](const Launch& launch) {
      ++launches;
      EXPECT_THAT(set->needed_for({m, m}), testing::Contains(launch.kernel));
      expect_legal(launch, catalog(variant, target)[launch.kernel]->tile(), variant, target, sms);
      const auto& params = *static_cast<const GemmParams*>(launch.arguments.back());
      EXPECT_LE(params.early_steps, options.constant_weights ? params.stages : 0);
    });
    EXPECT_EQ(launches, 1);
  }
}

TEST(GemmSelector, FillsTheSmsAtSmallMiddleAndLargeM) {
  for (const auto& [n, k] : {std::pair{6144, 4096}, {4096, 14336}, {28672, 4096}, {5120, 5120}}) {
    const Selector selector({.n = n, .k = k}, {}, kDefaultTarget);
    for (const int m : {1, 16, 128, 512, 4096}) {
      const Choice choice = selector.select(selector.work(1, m), hopper::pipeline());
      EXPECT_GE(choice.schedule.blocks, 100) << m << "x" << n << "x" << k;
    }
  }
}

TEST(GemmSelector, TilesWasteLittleOfAnMJustOverAMultipleOf128) {
  const Selector selector({.n = 128256, .k = 4096}, {}, kDefaultTarget);
  for (const int m : {270, 409, 520, 660, 780}) {
    const Choice choice = selector.select(selector.work(1, m), hopper::pipeline());
    EXPECT_LE(round_up(m, selector.kernels()[choice.kernel]->tile().m), 1.11 * m) << m;
  }
}

TEST(GemmSelector, BucketsFollowEachOtherWithNoGap) {
  const Selector selector({.n = 1024, .k = 1024}, {}, kDefaultTarget);
  int bucket = 0;
  for (int64_t m = 1; m < 32768 - 64; m = selector.sizes_like(m).last + 1, ++bucket) {
    ASSERT_EQ(bucket_of(m), bucket);
    const Range sizes = selector.sizes_like(m);
    ASSERT_EQ(sizes.first, m);
    ASSERT_EQ(most_rows_in(bucket), sizes.last);
    ASSERT_EQ(sizes.last - m + 1, m <= 64 ? 8 : m <= 1024 ? 16 : 64);
  }
}

TEST(GemmSelector, ALargeBatchGetsLargerTilesThanOneMatrix) {
  const Selector selector({.n = 512, .k = 512}, {}, kDefaultTarget);
  const auto area = [&](int batch) {
    const Choice choice = selector.select(selector.work(batch, 256), hopper::pipeline());
    const Tile& tile = selector.kernels()[choice.kernel]->tile();
    return tile.m * tile.n;
  };
  EXPECT_GE(area(500), 4 * area(1));
}

TEST(GemmSelector, CardsOfOneArchitectureAndSizeShareTheirKernelsButNotTheirEstimates) {
  const Gemm problem = {.n = 6144, .k = 4096};
  const Selector h100(problem, {}, parse_target("h100"));
  const Selector h200(problem, {}, parse_target("h200"));
  const auto microseconds = [](const Selector& selector, int64_t m) {
    const Work work = selector.work(1, m);
    return selector.estimate(selector.select(work, hopper::pipeline()), work).microseconds;
  };
  EXPECT_LT(microseconds(h200, 16), 0.8 * microseconds(h100, 16));
  EXPECT_NEAR(microseconds(h200, 8192) / microseconds(h100, 8192), 1, 0.01);
  for (int64_t m = 1; m < 2048; m += 8)
    ASSERT_EQ(h200.needed_for({m, m}), h100.needed_for({m, m})) << m;
}

TEST(GemmSelector, TheWidestRangeNeedsNoMoreThanALongOne) {
  const Selector selector({.n = 1024, .k = 1024}, {}, kDefaultTarget);
  EXPECT_EQ(selector.needed_for({0, 1 << 30}), selector.needed_for({1, 32768}));
  EXPECT_THAT(selector.needed_for({0, 0}), testing::IsEmpty());
}

}  // namespace
}  // namespace tilejit::gemm
