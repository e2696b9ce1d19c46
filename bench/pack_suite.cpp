#include <nlohmann/json.hpp>

#include "bench/suites.hpp"
#include "tilejit/runtime.hpp"
#include "verify/report.hpp"
#include "verify/trials.hpp"

namespace tilejit::bench {

Json pack_suite(const Settings& /*settings*/) {
  constexpr int kBlocksOfModel = 32;
  const Runtime runtime;
  Json rows;
  double all = 0;
  for (const auto [n, k] : kLlamaLayers) {
    const Pack problem = {n, k, "int4_g128"};
    const double microseconds = verify::pack_trial(problem).microseconds(
        [plan = runtime.plan(problem)](const PackArgs& args) {
          plan.run(args, verify::Gpu::get().stream);
        });
    rows.push_back({{"n", n}, {"k", k}, {"us", verify::rounded(microseconds)}});
    all += kBlocksOfModel * microseconds;
  }
  return {{"shapes", rows}, {"llama_3_8b_ms", verify::rounded(all / 1e3)}};
}

}  // namespace tilejit::bench
