// Plans, graphs, streams and threads.

#include <thread>

#include "bench/allocations.hpp"
#include "tests/gpu/gpu_test.hpp"
#include "verify/scratch.hpp"

namespace tilejit {
namespace {

using Launches = GpuTest;

TEST_F(Launches, APreparedPlanNeitherCompilesLoadsNorAllocates) {
  const Gemm problem = {.n = 1024, .k = 512};
  const Plan<GemmArgs> plan = runtime_.plan(problem);
  plan.prepare({1, 700});
  const Counters before = runtime_.counters();
  for (const int64_t m : {1, 9, 63, 65, 333, 700}) {
    for (const auto& [batch, offset, sm_budget] :
         {std::tuple{1, 0, 0}, {1, 1, 0}, {9, 0, 0}, {1, 0, 1}, {1, 0, 8}, {3, 1, 8}}) {
      const GemmCase c(Matrix(DType::bf16, batch, m, 512, {.offset = offset}),
                       Matrix(DType::bf16, 1, 1024, 512), Matrix(DType::bf16, batch, m, 1024));
      const GemmArgs args = c.args();
      const int64_t allocations = bench::allocations();
      plan.run(args, stream(), {.sm_budget = sm_budget});
      EXPECT_EQ(bench::allocations(), allocations);
      EXPECT_EQ(verify::check_gemm(args), std::nullopt) << m << " " << batch << " " << sm_budget;
    }
  }
  EXPECT_EQ(runtime_.counters().compiles, before.compiles);
  EXPECT_EQ(runtime_.counters().hits, before.hits);
  EXPECT_EQ(runtime_.counters().loads, before.loads);
}

TEST_F(Launches, WhatIsWarmedWithNoGpuIsWhatRuns) {
  if (Gpu::get().target.stand_in_sm != 0) GTEST_SKIP() << "a named card's cubins do not run here";
  const verify::ScratchFolder cache;
  const Gemm problem = {.n = 2048, .k = 256};
  const std::string name = Gpu::get().target.name();
  Runtime({.cache_dir = cache.path(), .target = name}).warm({{Problem(problem, {1, 300})}});
  const Runtime serving({.cache_dir = cache.path()});
  serving.plan(problem).prepare({1, 300});
  EXPECT_EQ(serving.counters().compiles, 0);
  EXPECT_GT(serving.counters().loads, 0);
}

TEST_F(Launches, AFirstCallInsideACaptureReplaysWithNewData) {
  for (const auto& [m, offset] : {std::pair{4, 0}, {600, 0}, {40, 1}}) {
    const verify::ScratchFolder cache;
    const Runtime cold({.cache_dir = cache.path()});
    const GemmCase c(Matrix(DType::bf16, 1, m, 512, {.offset = offset}),
                     Matrix(DType::bf16, 1, 4096, 512), Matrix(DType::bf16, 1, m, 4096));
    const verify::Graph graph([&] { cold.gemm(c.args(), stream()); });
    // An `a` that is not aligned is copied first.
    EXPECT_EQ(cold.counters().compiles, offset == 0 ? 1 : 2);
    for (const uint64_t seed : {10, 11}) {
      verify::fill(c.a.tensor(), Normal{seed});
      c.out.poison();
      graph.replay();
      ASSERT_TRUE(c.is_right());
      const auto replayed = c.out.bits();
      c.out.poison();
      cold.gemm(c.args(), stream());
      EXPECT_TRUE(c.out.bits() == replayed);
    }
  }
}

TEST_F(Launches, AnOverlappedKernelWaitsForItsInputs) {
  const verify::Kernel copy_late("probes.cuh", "copy_late");
  for (const auto& [m, offset] : {std::pair{4, 0}, {300, 0}, {40, 2}}) {
    for (const bool constant_weights : {false, true}) {
      const Placement placement = {.offset = offset};
      const GemmCase c(Matrix(DType::bf16, 1, m, 256, placement),
                       Matrix(DType::bf16, 1, 512, 256, placement), Matrix(DType::bf16, 1, m, 512));
      runtime_.gemm(c.args(), stream());
      // The operand is NaN until the kernel in front has all but finished.
      const Matrix& late = constant_weights ? c.a : c.b;
      const int64_t rows = late.tensor().extents()[1];
      const Matrix source(DType::bf16, 1, rows, 256);
      verify::fill(source.tensor(), Normal{5});
      late.poison();
      copy_late({}, source.tensor().data(), late.tensor().data(), rows * 256 / 2);
      runtime_.gemm(c.args(), stream(), {.constant_weights = constant_weights});
      EXPECT_TRUE(c.is_right()) << m << " " << constant_weights;
    }
  }
}

TEST_F(Launches, ANormThatReleasesEarlyKeepsInputsInOrderAndOneThatDoesNotIsAFence) {
  constexpr int64_t kWidth = 256;
  const verify::Kernel copy_late("probes.cuh", "copy_late");
  const Plan<NormArgs> norm = runtime_.plan(Norm{DType::bf16});
  const auto rows_of = [](const Matrix& matrix) {
    return Tensor(matrix.tensor().data(), DType::bf16, {matrix.tensor().extents()[1], kWidth});
  };
  for (const bool are_weights_late : {false, true}) {
    const Matrix x(DType::bf16, 1, 4, kWidth);
    const Matrix normed(DType::bf16, 1, 4, kWidth);
    const GemmCase c(Matrix(DType::bf16, 1, 4, kWidth), Matrix(DType::bf16, 1, 512, kWidth),
                     Matrix(DType::bf16, 1, 4, 512));
    const Matrix& late = are_weights_late ? c.b : x;
    const int64_t rows = late.tensor().extents()[1];
    const Matrix source(DType::bf16, 1, rows, kWidth);
    verify::fill(x.tensor(), Normal{4});
    verify::fill(source.tensor(), Normal{5});
    const auto chain = [&](bool overlap) {
      late.poison();
      copy_late({}, source.tensor().data(), late.tensor().data(), rows * kWidth / 2);
      const LaunchOptions promise = {.overlap = overlap, .constant_weights = true};
      norm.run({rows_of(x), rows_of(normed)}, stream(),
               {.overlap = overlap, .constant_weights = !are_weights_late});
      norm.run({rows_of(normed), rows_of(c.a)}, stream(), promise);
      runtime_.gemm(c.args(), stream(), promise);
      return c.out.bits();
    };
    const auto isolated = chain(false);
    ASSERT_TRUE(c.is_right());
    EXPECT_TRUE(chain(true) == isolated) << are_weights_late;
  }
}

TEST_F(Launches, AChainOfOverlappedLayersMatchesIsolatedOnes) {
  constexpr int64_t kWidth = 2048;
  const Matrix weights(DType::bf16, 1, kWidth, kWidth);
  verify::fill(weights.tensor(), Normal{2, 0, 1 / std::sqrt(float{kWidth})});
  for (const int64_t m : {3, 64, 700}) {
    // Two buffers in turn: each layer overwrites what the one before it is reading.
    const std::array x = {Matrix(DType::bf16, 1, m, kWidth), Matrix(DType::bf16, 1, m, kWidth)};
    const auto chain = [&](const LaunchOptions& options) {
      verify::fill(x[0].tensor(), Normal{1});
      verify::Graph([&] {
        for (int layer = 0; layer < 20; ++layer) {
          runtime_.gemm({x[layer % 2].tensor(), weights.tensor(), x[1 - layer % 2].tensor()},
                        stream(), options);
        }
      }).replay();
      return x[0].bits();
    };
    const auto isolated = chain({.overlap = false});
    EXPECT_EQ(verify::check_gemm({x[1].tensor(), weights.tensor(), x[0].tensor()}), std::nullopt);
    EXPECT_TRUE(chain({}) == isolated) << m;
    EXPECT_TRUE(chain({.constant_weights = true}) == isolated) << m;
  }
}

TEST_F(Launches, ProgressesWhileAnotherKernelHoldsMostSms) {
  const Gpu& gpu = Gpu::get();
  const verify::Kernel hold("probes.cuh", "hold");
  Stream other = nullptr;
  gpu.cuda.create_stream(&other, CU_STREAM_NON_BLOCKING);
  int shared_bytes = 0;
  driver().device_attribute(&shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                            0);
  for (const int64_t m : {8, 1100}) {
    const GemmCase c({.n = 4096, .k = 512}, m);
    runtime_.plan({.n = 4096, .k = 512}).prepare({m, m});
    const Buffer flags(2 * sizeof(uint32_t));  // Release, and timed out.
    flags.upload<uint32_t>({0, 0});
    hold({.blocks = gpu.target.sm_count - 12, .stream = other, .shared_bytes = shared_bytes},
         flags.data(), flags.data() + sizeof(uint32_t));
    runtime_.gemm(c.args(), stream());
    runtime_.gemm(c.args(), stream(), {.sm_budget = 8});
    gpu.sync();
    flags.upload<uint32_t>({1});
    gpu.cuda.sync_stream(other);
    EXPECT_EQ(flags.download<uint32_t>()[1], 0) << "the GEMM waited for the other kernel";
    EXPECT_TRUE(c.is_right());
  }
}

TEST_F(Launches, ThreadsWithNoContextShareOneLoad) {
  const Gemm problem = {.n = 256, .k = 128};
  std::vector<GemmCase> cases;
  cases.reserve(8);
  for (int i = 0; i < 8; ++i) cases.emplace_back(problem, 20);
  Gpu::get().sync();
  {
    std::vector<std::jthread> threads;
    threads.reserve(cases.size());
    for (size_t i = 0; i < cases.size(); ++i) {
      threads.emplace_back([&, i] {
        runtime_.gemm(cases[i].args(), i % 2 == 0 ? stream() : nullptr);
        CUcontext left = nullptr;
        driver().current_context(&left);
        EXPECT_EQ(left, nullptr);
      });
    }
  }
  Gpu::get().cuda.sync_stream(nullptr);
  for (const GemmCase& c : cases) EXPECT_TRUE(c.is_right());
  EXPECT_EQ(runtime_.counters().loads, 1);
}

}  // namespace
}  // namespace tilejit
