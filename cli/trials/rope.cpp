#include "cli/trials/trials.hpp"

namespace tilejit::cli {

Json trial_of(const Runtime& runtime, const Statement<Rope>& stated, const LaunchOptions& options) {
  const auto& [problem, sizes, example] = stated;
  needed_size(stated, example.tokens, "tokens=16");
  return report_of(runtime, problem, verify::rope_trial(problem, example), options);
}

}  // namespace tilejit::cli
