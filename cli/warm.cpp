// The commands that take a whole manifest.

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "bench/harness/report.hpp"
#include "cli/commands.hpp"
#include "cli/problems.hpp"
#include "codegen/refuse.hpp"

namespace tilejit::cli {
namespace {

void draw_bar(int64_t done, int64_t total) {
  constexpr int kWidth = 40;
  const std::string filled(kWidth * done / total, '#');
  fmt::print(stderr, "\r[{:<{}}] {}/{} kernels{}", filled, kWidth, done, total,
             done == total ? "\r\033[K" : "");
}

int report_failures(const std::vector<std::string>& failures) {
  for (const std::string& failure : failures) fmt::print(stderr, "tilejit: {}\n", failure);
  return failures.empty() ? 0 : 1;
}

}  // namespace

int warm(const Arguments& arguments) {
  const Manifest wanted = manifest_of(arguments);
  const WarmReport report =
      make_runtime(arguments).warm(wanted, isatty(STDERR_FILENO) != 0 ? draw_bar : nullptr);
  const int status = report_failures(report.failures);
  harness::print_report({{"problems", wanted.problems.size() + wanted.refused.size()},
                         {"failed", report.failures.size()},
                         {"kernels", report.kernels},
                         {"compiled", report.compiled},
                         {"cached", report.cached},
                         {"seconds", harness::rounded(report.seconds)}},
                        arguments.json);
  return status;
}

int manifest(const Arguments& arguments) {
  const Manifest wanted = manifest_of(arguments);
  fmt::print("{}", wanted.json());
  return report_failures(wanted.refused);
}

}  // namespace tilejit::cli
