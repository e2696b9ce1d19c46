#include <algorithm>

#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/trial.hpp"
#include "runtime/stopwatch.hpp"
#include "verify/gpu.hpp"
#include "verify/report.hpp"
#include "verify/scratch.hpp"

namespace tilejit::cli {

int demo(const Arguments& arguments) {
  // A folder of its own, unless one is named, so that the cold times are cold.
  const verify::ScratchFolder scratch;
  Arguments settings = arguments;
  if (settings.cache_dir.empty()) settings.cache_dir = scratch.path();

  // The second runtime has only the folder to go on, like a second process.
  const Runtime first = make_runtime(settings);
  const Runtime second = make_runtime(settings);
  const Json target = Json::parse(first.info())["target"];
  const std::optional<std::string> no_gpu = verify::Gpu::why_absent();

  Json kernels = Json::array();
  Json launches = Json::array();
  for (const int64_t m : {16, 512, 4096}) {
    const Problem problem({.n = 4096, .k = 4096}, {m, m});
    const auto milliseconds_to_get = [&](const Runtime& runtime) {
      const Stopwatch stopwatch;
      runtime.explain(problem);
      return verify::rounded(1e3 * stopwatch.seconds());
    };
    const double cold = milliseconds_to_get(first);
    const double warm = milliseconds_to_get(second);
    const Json choice = Json::parse(second.explain(problem));
    kernels.push_back({{"m", m},
                       {"tile", choice["tile"]},
                       {"source_lines", std::ranges::count(first.emit(problem), '\n')},
                       {"registers", choice["registers"]},
                       {"cold_ms", cold},
                       {"warm_ms", warm}});
    if (no_gpu) continue;
    launches.push_back({{"m", m}});
    launches.back().update(trial(second, problem, {.constant_weights = true}));
  }

  const std::string cache = arguments.cache_dir.empty() ? "a temporary folder" : settings.cache_dir;
  verify::print_report({{"problem", "out = a · bᵀ in bf16, N = K = 4096, for three values of M"},
                        {"target", target["architecture"]},
                        {"cache", cache},
                        {"kernels", kernels},
                        {"compiled_cold", first.counters().compiles},
                        {"compiled_warm", second.counters().compiles},
                        {"launched", no_gpu ? Json("nothing: " + *no_gpu) : launches}},
                       arguments.json);
  return std::ranges::all_of(launches, [](const Json& row) { return row["check"] == "ok"; }) ? 0
                                                                                             : 1;
}

}  // namespace tilejit::cli
