// The commands that take a whole manifest.

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/problems.hpp"
#include "codegen/base/refuse.hpp"
#include "codegen/base/target.hpp"
#include "runtime/reports.hpp"
#include "verify/report.hpp"

namespace tilejit::cli {
namespace {

/// None unless there is a terminal to draw it on.
Progress bar_of(std::string_view things) {
  if (isatty(STDERR_FILENO) == 0) return nullptr;
  return [things](int64_t done, int64_t total) {
    constexpr int kWidth = 40;
    const std::string filled(kWidth * done / total, '#');
    fmt::print(stderr, "\r[{:<{}}] {}/{} {}", filled, kWidth, done, total, things);
  };
}

int report_failures(const std::vector<std::string>& failures) {
  for (const std::string& failure : failures) fmt::print(stderr, "tilejit: {}\n", failure);
  return failures.empty() ? 0 : 1;
}

/// The notes come first, since the work may take minutes.
Manifest announced_manifest(const Arguments& arguments) {
  Manifest wanted = manifest_of(arguments);
  for (const std::string& note : wanted.notes)
    fmt::print(stderr, "tilejit: note: {}\n", printable(note));
  return wanted;
}

/// A target with no FP8 instructions runs an FP8 checkpoint as 8-bit weights.
Manifest manifest_for(const Runtime& runtime, Arguments arguments) {
  if (!arguments.model.empty()) {
    const std::string architecture = Json::parse(runtime.info())["target"]["architecture"];
    arguments.serving.weight_only |= !parse_target(architecture).has_fp8();
  }
  return announced_manifest(arguments);
}

template <class Report>
int summarise(const Manifest& wanted, const Report& report, bool as_json) {
  if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r\033[K");
  Json summary = {
      {"problems", wanted.problems.size() + wanted.extras.size() + wanted.refused.size()},
      {"failed", report.failures.size()}};
  summary.update(to_json(report));
  summary.erase("failures");
  if (as_json && !wanted.notes.empty()) summary["notes"] = wanted.notes;
  const int status = report_failures(report.failures);
  verify::print_report(summary, as_json);
  return status;
}

}  // namespace

int warm(const Arguments& arguments) {
  const Runtime runtime = make_runtime(arguments);
  const Manifest wanted = manifest_for(runtime, arguments);
  return summarise(wanted, runtime.warm(wanted, bar_of("kernels")), arguments.json);
}

int tune(const Arguments& arguments) {
  const Runtime runtime = make_runtime(arguments);
  const Manifest wanted = manifest_for(runtime, arguments);
  return summarise(wanted, runtime.tune(wanted, arguments.tuning, bar_of("sizes")), arguments.json);
}

int manifest(const Arguments& arguments) {
  // Unless a target is named, what it prints is the same on every machine.
  const Manifest wanted = arguments.target.empty()
                              ? announced_manifest(arguments)
                              : manifest_for(make_runtime(arguments), arguments);
  fmt::print("{}", wanted.json());
  return report_failures(wanted.refused);
}

}  // namespace tilejit::cli
