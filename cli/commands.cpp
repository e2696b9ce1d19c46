// The commands that need no GPU.

#include "cli/commands.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "bench/harness/report.hpp"
#include "cli/trial.hpp"
#include "codegen/refuse.hpp"
#include "runtime/text_file.hpp"

namespace tilejit::cli {

Runtime make_runtime(const Arguments& arguments) {
  return Runtime({.cache_dir = arguments.cache_dir,
                  .target = arguments.target,
                  .log = [](LogLevel level, std::string_view message) {
                    if (level == LogLevel::warning) fmt::print(stderr, "tilejit: {}\n", message);
                  }});
}

Problem problem_of(const Arguments& arguments) {
  const std::string& first = arguments.words.front();
  if (arguments.words.size() > 1 || first.find_first_of("{./") == std::string::npos) {
    return Problem::from_words(arguments.words);
  }
  if (first.starts_with('{')) return Problem::from_json(first);
  const std::string text = read_text_file(first);
  return with_context(quote(first), [&] {
    return Problem::from_json(text, std::filesystem::path(first).parent_path());
  });
}

int info(const Arguments& arguments) {
  harness::print_report(Json::parse(make_runtime(arguments).info()), arguments.json);
  return 0;
}

int emit(const Arguments& arguments) {
  const std::string source = make_runtime(arguments).emit(problem_of(arguments));
  if (arguments.json) {
    harness::print_report({{"source", source}}, true);
  } else {
    fmt::print("{}", source);
  }
  return 0;
}

int explain(const Arguments& arguments) {
  const std::string report = make_runtime(arguments).explain(problem_of(arguments));
  harness::print_report(Json::parse(report), arguments.json);
  return 0;
}

int warm(const Arguments& arguments) {
  const WarmReport report = make_runtime(arguments).warm(problem_of(arguments));
  harness::print_report({{"kernels", report.kernels},
                         {"compiled", report.compiled},
                         {"cached", report.cached},
                         {"seconds", harness::rounded(report.seconds)}},
                        arguments.json);
  return 0;
}

}  // namespace tilejit::cli
