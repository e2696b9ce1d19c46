#include "cli/trials/trials.hpp"

namespace tilejit::cli {

Json trial_of(const Runtime& runtime, const Statement<Moe>& stated, const LaunchOptions& options) {
  const auto& [problem, tokens, example] = stated;
  if (tokens.first != tokens.last || tokens.first == 0)
    refuse("moe: tokens is {}, but run takes one count of 1 or more", to_text(to_json(tokens)));
  return report_of(runtime, problem, verify::moe_trial(runtime, problem, tokens.first), options);
}

}  // namespace tilejit::cli
