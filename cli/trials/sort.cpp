#include "cli/trials/trials.hpp"

namespace tilejit::cli {

Json trial_of(const Runtime& runtime, const Statement<Sort>& stated, const LaunchOptions& options) {
  const int64_t length = needed_size(stated, stated.example.length, "length=1048576");
  return report_of(runtime, stated.problem, verify::sort_trial(runtime, stated.problem, length),
                   options);
}

}  // namespace tilejit::cli
