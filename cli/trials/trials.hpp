#pragma once

// `tilejit run` for each op, in a file of its own in this folder.

#include <nlohmann/json.hpp>

#include "codegen/ops/table.hpp"
#include "tilejit/runtime.hpp"
#include "verify/report.hpp"
#include "verify/trials.hpp"

namespace tilejit::cli {

#define TILEJIT_TRIAL(Typed)                                            \
  Json trial_of(const Runtime& runtime, const Statement<Typed>& stated, \
                const LaunchOptions& options);
TILEJIT_FOR_EACH_OP(TILEJIT_TRIAL)

/// Refuses a statement that leaves the size of its call out. `word` shows how to give one.
template <class Typed, class Size>
const Size& needed_size(const Statement<Typed>& /*stated*/, const std::optional<Size>& size,
                        std::string_view word) {
  if (!size) refuse("{}: run needs a size, such as {}", Schema<Typed>::kOp, word);
  return *size;
}

/// Checks a call, and times it if it was right.
template <class Problem, class Args>
Json report_of(const Runtime& runtime, const Problem& problem, const verify::Trial<Args>& trial,
               const LaunchOptions& options) {
  const auto call = [&, plan = runtime.plan(problem)](const Args& args) {
    plan.run(args, verify::Gpu::get().stream, options);
  };
  Json report = {{"gpu", verify::Gpu::get().name}, {"check", trial.check(call).value_or("ok")}};
  if (report["check"] != "ok" || trial.bytes == 0) return report;
  const double microseconds = trial.microseconds(call);
  report["microseconds"] = verify::rounded(microseconds);
  report["gb_per_second"] = verify::rounded(double(trial.bytes) / microseconds / 1e3);
  return report;
}

}  // namespace tilejit::cli
