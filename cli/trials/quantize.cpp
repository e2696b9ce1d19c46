#include "cli/trials/trials.hpp"

namespace tilejit::cli {

Json trial_of(const Runtime& runtime, const Statement<Quantize>& stated,
              const LaunchOptions& options) {
  const Coord& shape = needed_size(stated, stated.example.shape, "shape=16,4096");
  return report_of(runtime, stated.problem, verify::quantize_trial(stated.problem, shape), options);
}

}  // namespace tilejit::cli
