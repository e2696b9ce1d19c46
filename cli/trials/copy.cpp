#include "cli/trials/trials.hpp"

namespace tilejit::cli {

Json trial_of(const Runtime& runtime, const Statement<Copy>& stated, const LaunchOptions& options) {
  const Coord& shape = needed_size(stated, stated.example.shape, "shape=1048576");
  return report_of(
      runtime, stated.problem,
      verify::copy_trial(stated.problem, shape, stated.example.permute.value_or(Coord())), options);
}

}  // namespace tilejit::cli
