// The host suite's figures for warm-up and the cache.

#include <sched.h>
#include <sys/resource.h>

#include <cmath>
#include <random>

#include <llvm/ADT/ScopeExit.h>
#include <nlohmann/json.hpp>

#include "bench/suites.hpp"
#include "cache/store.hpp"
#include "cache/survey.hpp"
#include "runtime/stopwatch.hpp"
#include "tilejit/runtime.hpp"
#include "verify/gpu.hpp"
#include "verify/report.hpp"
#include "verify/scratch.hpp"

namespace tilejit::bench {
namespace {

using verify::rounded;

constexpr int64_t kWarmedTokens = 16384;
constexpr Layer kHead = {128256, 4096};

std::vector<Layer> llama_layers() {
  std::vector<Layer> layers(kLlamaLayers.begin(), kLlamaLayers.end());
  layers.push_back(kHead);
  return layers;
}

/// The problems of `warm --model`.
Manifest llama_manifest(int64_t most_tokens) {
  Manifest manifest;
  for (const auto [n, k] : llama_layers())
    manifest.problems.emplace_back(Gemm{.n = n, .k = k}, Range{1, most_tokens});
  manifest.problems.emplace_back(Gemm{.n = 14336, .k = 4096, .epilogue = "silu(gate) * up"},
                                 Range{1, most_tokens});
  return manifest;
}

Json warm_on_two_cores(const char* name, const std::filesystem::path& cache, int64_t most_tokens) {
  cpu_set_t all;
  sched_getaffinity(0, sizeof(all), &all);
  cpu_set_t two = all;
  for (int core = CPU_SETSIZE - 1; CPU_COUNT(&two) > 2; --core) CPU_CLR(core, &two);
  sched_setaffinity(0, sizeof(two), &two);
  const auto restore = llvm::make_scope_exit([&] { sched_setaffinity(0, sizeof(all), &all); });

  const WarmReport report =
      Runtime({.cache_dir = cache, .target = "h100"}).warm(llama_manifest(most_tokens));
  if (!report.failures.empty()) throw std::runtime_error(report.failures.front());
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return {{"cache", name},
          {"max_tokens", most_tokens},
          {"kernels", report.kernels},
          {"compiled", report.compiled},
          {"seconds", rounded(report.seconds)},
          {"process_peak_mb", usage.ru_maxrss / 1024}};
}

/// A lookup of one entry, and the walk that `cache ls` makes over all.
Json with_entries(int count) {
  const verify::ScratchFolder folder;
  const cache::Store store(folder.path());
  const auto key = [](int i) { return cache::Key::of(std::to_string(i), "tool"); };
  for (int i = 0; i < count; ++i) {
    const std::error_code error = store.write(key(i), {"{}", std::string(16 << 10, 'x')}, "source");
    if (error) throw std::system_error(error);
  }
  const auto read = [&](const cache::Key& entry) {
    if (!store.read(entry)) throw std::runtime_error("an entry was lost");
  };
  std::vector<double> lookups;
  for (int i = 0; i < 100; ++i) {
    const Stopwatch stopwatch;
    read(key(i * count / 100));
    lookups.push_back(1e6 * stopwatch.seconds());
  }
  const Stopwatch stopwatch;
  const cache::Survey found = cache::survey(folder.path());
  for (const cache::InputFolder& input : found.inputs) read(input.entries.at(0).key);
  return {{"entries", count},
          {"lookup_us", rounded(median(lookups))},
          {"ls_ms", rounded(1e3 * stopwatch.seconds())}};
}

/// A miss would throw.
Json serve(const std::filesystem::path& cache) {
  const Runtime runtime({.cache_dir = cache, .on_miss = OnMiss::fail});
  const Stopwatch stopwatch;
  const size_t missing = runtime.preload(llama_manifest(kWarmedTokens)).missing.size();
  const double seconds = stopwatch.seconds();
  const Counters before = runtime.counters();
  const verify::Buffer a(2 * kWarmedTokens * kLlamaLayers.back().k + 2);
  const verify::Buffer b(2 * kHead.n * kHead.k);
  const verify::Buffer out(2 * kWarmedTokens * kHead.n);
  std::mt19937 random;
  int calls = 0;
  for (const auto [n, k] : llama_layers()) {
    for (int i = 0; i < 100; ++i, ++calls) {
      const int64_t m =
          std::llround(std::pow(kWarmedTokens, std::uniform_real_distribution()(random)));
      runtime.gemm({Tensor(a.data() + (i % 10 == 0 ? 2 : 0), DType::bf16, {m, k}),
                    Tensor(b.data(), DType::bf16, {n, k}), Tensor(out.data(), DType::bf16, {m, n})},
                   verify::Gpu::get().stream);
    }
  }
  verify::Gpu::get().sync();
  return {{"preload_seconds", rounded(seconds)},
          {"missing", missing},
          {"calls", calls},
          {"compiles", runtime.counters().compiles},
          {"later_loads", runtime.counters().loads - before.loads}};
}

}  // namespace

Json warm_up_figures() {
  const verify::ScratchFolder cache;
  Json report;
  report["warm_up"] = {warm_on_two_cores("cold", cache.path(), kWarmedTokens),
                       warm_on_two_cores("warm", cache.path(), kWarmedTokens),
                       warm_on_two_cores("warm", cache.path(), 10 * kWarmedTokens)};
  report["cache"] = {with_entries(200), with_entries(2000)};
  if (!verify::Gpu::why_absent()) report["compiling_off"] = serve(cache.path());
  return report;
}

}  // namespace tilejit::bench
