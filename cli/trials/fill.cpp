#include "cli/trials/trials.hpp"

namespace tilejit::cli {

Json trial_of(const Runtime& runtime, const Statement<Fill>& stated, const LaunchOptions& options) {
  const int64_t length = needed_size(stated, stated.example.length, "length=1048576");
  const DType dtype = stated.problem.dtype;
  const std::array<Pattern, 4> examples = {Uniform{1}, Cyclic{dtype == DType::boolean ? 2 : 100},
                                           Normal{1}, Constant{1}};
  return report_of(runtime, stated.problem,
                   verify::fill_trial({dtype, examples.at(stated.problem.pattern.index())}, length),
                   options);
}

}  // namespace tilejit::cli
