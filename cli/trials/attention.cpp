#include "cli/trials/trials.hpp"

namespace tilejit::cli {

Json trial_of(const Runtime& runtime, const Statement<Attention>& stated,
              const LaunchOptions& options) {
  const auto& [problem, sizes, example] = stated;
  needed_size(stated, example.context, "context=1024");
  return report_of(runtime, problem, verify::attention_trial(runtime, problem, example), options);
}

}  // namespace tilejit::cli
