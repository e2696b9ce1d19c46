#include "cli/trials/trials.hpp"

namespace tilejit::cli {

Json trial_of(const Runtime& runtime, const Statement<Route>& stated,
              const LaunchOptions& options) {
  const auto& [problem, sizes, example] = stated;
  const int tokens = needed_size(stated, example.tokens, "tokens=16");
  return report_of(runtime, problem,
                   verify::route_trial(problem, tokens, example.experts, example.top_k), options);
}

}  // namespace tilejit::cli
