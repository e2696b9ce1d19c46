#include <algorithm>

#include <nlohmann/json.hpp>

#include "bench/allocations.hpp"
#include "bench/suites.hpp"
#include "runtime/stopwatch.hpp"
#include "tilejit/runtime.hpp"
#include "verify/gemm_data.hpp"
#include "verify/report.hpp"
#include "verify/scratch.hpp"

namespace tilejit::bench {
namespace {

using verify::Gpu;
using verify::rounded;

/// The host's time for one call, in a burst too short to fill the launch queue.
template <class Call>
double burst_microseconds(Call call) {
  constexpr int kCalls = 100;
  Gpu::get().sync();
  const Stopwatch stopwatch;
  for (int i = 0; i < kCalls; ++i) call();
  return 1e6 * stopwatch.seconds() / kCalls;
}

Json call_costs(const Settings& settings) {
  const Gpu& gpu = Gpu::get();
  const verify::Kernel nothing("probes.cuh", "do_nothing");
  CUfunction function = nullptr;
  driver().get_function(&function, nothing.handle());
  const auto bare = [&] {
    gpu.cuda.launch_kernel(function, 1, 1, 1, 32, 1, 1, 0, gpu.stream, nullptr, nullptr);
  };

  const Runtime runtime;
  const Gemm problem = {.n = 4096, .k = 4096};
  const Plan<GemmArgs> plan = runtime.plan(problem);
  Json rows = Json::array();
  for (const int64_t m : {16, 512}) {
    const verify::GemmData data(problem, m, {});
    const GemmArgs args = data.args();
    plan.prepare({m, m});
    const auto prepared = [&] { plan.run(args, gpu.stream); };
    const int64_t before = allocations();
    burst_microseconds(prepared);
    const int64_t allocated = allocations() - before;

    std::array<std::vector<double>, 3> times;
    for (int i = 0; i < 15 * settings.rounds; ++i) {
      times[0].push_back(burst_microseconds(bare));
      times[1].push_back(burst_microseconds(prepared));
      times[2].push_back(burst_microseconds([&] { runtime.gemm(args, gpu.stream); }));
    }
    gpu.sync();
    rows.push_back({{"m", m},
                    {"bare_us", rounded(median(times[0]))},
                    {"prepared_us", rounded(median(times[1]))},
                    {"one_shot_us", rounded(median(times[2]))},
                    {"prepared_over_bare_us", rounded(median(times[1]) - median(times[0]))},
                    {"allocations", allocated}});
  }
  return rows;
}

/// Times each first call that needs a new kernel, for Llama-3-8B's layers at M = 1, 2, 4, ... 8192.
Json first_calls(const std::filesystem::path& cache_dir) {
  constexpr int64_t kMostTokens = 8192;
  const Runtime runtime({.cache_dir = cache_dir});
  std::vector<double> times;
  for (const auto [n, k] : kLlamaLayers) {
    const verify::Buffer a(2 * kMostTokens * k);
    const verify::Buffer b(2 * n * k);
    const verify::Buffer out(2 * kMostTokens * n);
    for (int64_t m = 1; m <= kMostTokens; m *= 2) {
      const int64_t loads = runtime.counters().loads;
      const Stopwatch stopwatch;
      runtime.gemm({.a = Tensor(a.data(), DType::bf16, {m, k}),
                    .b = Tensor(b.data(), DType::bf16, {n, k}),
                    .out = Tensor(out.data(), DType::bf16, {m, n})},
                   Gpu::get().stream);
      if (runtime.counters().loads > loads) times.push_back(1e3 * stopwatch.seconds());
      Gpu::get().sync();
    }
  }
  return {{"kernels", times.size()},
          {"compiled", runtime.counters().compiles},
          {"median_ms", rounded(median(times))},
          {"slowest_ms", rounded(std::ranges::max(times))}};
}

}  // namespace

Json host_suite(const Settings& settings) {
  const verify::ScratchFolder cache;
  Json report = warm_up_figures();
  if (Gpu::why_absent()) return report;
  report["calls"] = call_costs(settings);
  report["first_call_cold"] = first_calls(cache.path());
  report["first_call_cached"] = first_calls(cache.path());
  return report;
}

}  // namespace tilejit::bench
