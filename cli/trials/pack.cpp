#include "cli/trials/trials.hpp"

namespace tilejit::cli {

Json trial_of(const Runtime& runtime, const Statement<Pack>& stated, const LaunchOptions& options) {
  return report_of(runtime, stated.problem, verify::pack_trial(stated.problem), options);
}

Json trial_of(const Runtime& runtime, const Statement<Unpack>& stated,
              const LaunchOptions& options) {
  return report_of(runtime, stated.problem, verify::unpack_trial(stated.problem), options);
}

}  // namespace tilejit::cli
