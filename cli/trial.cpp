#include "cli/trial.hpp"

#include "cli/problems.hpp"
#include "cli/trials/trials.hpp"
#include "codegen/ops/open.hpp"

namespace tilejit::cli {

Json trial(const Runtime& runtime, const Problem& problem, const LaunchOptions& options) {
  const Json stated = Json::parse(problem.json());
  refuse_if_open(stated);
#define TILEJIT_RUN(Typed)                \
  if (stated["op"] == Schema<Typed>::kOp) \
    return trial_of(runtime, read_statement<Typed>(stated), options);
  TILEJIT_FOR_EACH_OP(TILEJIT_RUN)
  refuse("run cannot make up the operands of a user's kernel; call it from a program");
}

int run(const Arguments& arguments) {
  const Json report =
      trial(make_runtime(arguments), problem_of(arguments),
            {.overlap = !arguments.isolated, .constant_weights = arguments.constant_weights});
  verify::print_report(report, arguments.json);
  return report["check"] == "ok" ? 0 : 1;
}

}  // namespace tilejit::cli
