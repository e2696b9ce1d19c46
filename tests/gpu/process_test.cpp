// What a host may do with its process and its contexts.

#include <sys/wait.h>
#include <unistd.h>

#include "bench/allocations.hpp"
#include "tests/gpu/gpu_test.hpp"
#include "tilejit/tilejit.h"
#include "verify/scratch.hpp"

namespace tilejit {
namespace {

const Gemm kLayer = {.n = 256, .k = 128};

struct Contexts {
  // Newer toolkits no longer name this version's type.
  DriverFunction<CUresult (*)(CUcontext*, unsigned, CUdevice)> create{"cuCtxCreate", 3020};
  TILEJIT_DRIVER_FUNCTION(destroy, cuCtxDestroy, 4000);
};

/// Its tests run in a new process, which has not touched CUDA.
class NewProcess : public GpuTest {
 protected:
  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    if (!testing::internal::InDeathTestChild()) GpuTest::SetUp();
  }
};

using Hosts = GpuTest;

int status_of_forked_launch() {
  const verify::ScratchFolder cache;
  const Runtime runtime({.cache_dir = cache.path()});
  const int64_t compiled = runtime.warm({{Problem(kLayer, {20, 20})}}).compiled;
  if (fork() == 0) {
    const GemmCase c(kLayer, 20);
    runtime.gemm(c.args(), Gpu::get().stream);
    _exit(c.is_right() && runtime.counters().compiles == compiled ? 0 : 1);
  }
  int status = 0;
  wait(&status);
  return compiled > 0 && status == 0 ? 0 : 1;
}

TEST_F(NewProcess, CompileForkAndLaunchInTheChild) {
  EXPECT_EXIT(_exit(status_of_forked_launch()), testing::ExitedWithCode(0), "");
}

[[noreturn]] void exit_with_work_pending() {
  static const Runtime runtime;
  const auto* never_freed = new GemmCase({.n = 8192, .k = 8192}, 8192);
  for (int i = 0; i < 50; ++i) runtime.gemm(never_freed->args(), Gpu::get().stream);
  std::exit(0);  // NOLINT(concurrency-mt-unsafe)
}

TEST_F(NewProcess, AStaticRuntimeMayExitWithWorkPending) {
  EXPECT_EXIT(exit_with_work_pending(), testing::ExitedWithCode(0), "");
}

/// Multiplies ones in memory of the current context, and returns the sums.
std::vector<float> sums_of_ones(const Runtime& runtime, Stream stream) {
  const Buffer ones(2 * kLayer.n * kLayer.k);
  std::vector<float> sums(8 * kLayer.n);
  const Buffer out(sums.size() * sizeof(float));
  const Tensor b(ones.data(), DType::bf16, {kLayer.n, kLayer.k});
  runtime.fill(b, Constant{1}, stream);
  runtime.gemm({Tensor(ones.data(), DType::bf16, {8, kLayer.k}), b,
                Tensor(out.data(), DType::f32, {8, kLayer.n})},
               stream);
  const verify::Cuda& cuda = Gpu::get().cuda;
  cuda.copy(std::bit_cast<CUdeviceptr>(sums.data()), std::bit_cast<CUdeviceptr>(out.data()),
            out.size(), stream);
  cuda.sync_stream(stream);
  return sums;
}

TEST_F(Hosts, MayHaveTwoContextsAndRecreateOne) {
  const Contexts contexts;
  const auto all_right = testing::Each(float(kLayer.k));
  EXPECT_THAT(sums_of_ones(runtime_, stream()), all_right);
  const int64_t loads = runtime_.counters().loads;
  for (int life = 0; life < 2; ++life) {
    CUcontext second = nullptr;
    contexts.create(&second, 0, 0);
    Stream in_second = nullptr;
    Gpu::get().cuda.create_stream(&in_second, CU_STREAM_NON_BLOCKING);
    EXPECT_THAT(sums_of_ones(runtime_, in_second), all_right);
    EXPECT_THAT(sums_of_ones(runtime_, nullptr), all_right);
    contexts.destroy(second);
    EXPECT_THAT(sums_of_ones(runtime_, stream()), all_right);
  }
  EXPECT_EQ(runtime_.counters().loads, loads);
}

tilejit_operand c_operand(const char* name, const Tensor& tensor) {
  return {name,          tensor.data(),           static_cast<int>(tensor.dtype()),
          tensor.rank(), tensor.extents().data(), tensor.strides().data()};
}

TEST_F(Hosts, MayCallThroughC) {
  const char* problem = R"({"op":"gemm","m":"1..20","n":256,"k":128,"dtype":"bf16"})";
  tilejit_runtime* runtime = nullptr;
  tilejit_plan* plan = nullptr;
  const verify::ScratchFolder cache;
  const std::string options =
      fmt::format(R"({{"cache_dir":"{}","on_miss":"fail"}})", cache.path().string());
  ASSERT_EQ(tilejit_runtime_create(options.c_str(), nullptr, nullptr, &runtime), TILEJIT_OK);
  EXPECT_EQ(tilejit_preload(runtime, problem, nullptr), TILEJIT_NOT_CACHED);
  EXPECT_EQ(tilejit_warm(runtime, problem, nullptr), TILEJIT_OK);
  EXPECT_EQ(tilejit_preload(runtime, problem, nullptr), TILEJIT_OK);
  EXPECT_EQ(tilejit_plan_create(runtime, problem, &plan), TILEJIT_OK);
  tilejit_runtime_destroy(runtime);

  const GemmCase c(kLayer, 20);
  const std::array operands = {c_operand("a", c.a.tensor()), c_operand("b", c.b.tensor()),
                               c_operand("out", c.out.tensor())};
  const int64_t allocations = bench::allocations();
  EXPECT_EQ(tilejit_plan_run(plan, operands.data(), operands.size(), stream(), 0, 0), TILEJIT_OK);
  EXPECT_EQ(bench::allocations(), allocations);
  EXPECT_TRUE(c.is_right());
  tilejit_plan_destroy(plan);
}

}  // namespace
}  // namespace tilejit
