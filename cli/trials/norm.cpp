#include "cli/trials/trials.hpp"

namespace tilejit::cli {

Json trial_of(const Runtime& runtime, const Statement<Norm>& stated, const LaunchOptions& options) {
  const auto& [problem, sizes, example] = stated;
  const Coord& shape = needed_size(stated, example.shape, "shape=16,4096");
  return report_of(runtime, problem, verify::norm_trial(problem, shape, example.has_residual),
                   options);
}

}  // namespace tilejit::cli
