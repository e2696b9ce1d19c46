#include "cli/trials/trials.hpp"

namespace tilejit::cli {

Json trial_of(const Runtime& runtime, const Statement<Scan>& stated, const LaunchOptions& options) {
  const Coord& shape = needed_size(stated, stated.example.shape, "shape=1048576");
  return report_of(runtime, stated.problem,
                   verify::scan_trial(runtime, stated.problem, shape, stated.example.is_exclusive),
                   options);
}

}  // namespace tilejit::cli
