// The commands that need no GPU.

#include "cli/commands.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cli/problems.hpp"
#include "verify/report.hpp"

namespace tilejit::cli {

Runtime make_runtime(const Arguments& arguments) {
  return Runtime({.cache_dir = arguments.cache_dir,
                  .target = arguments.target,
                  .log = [](LogLevel level, std::string_view message) {
                    if (level == LogLevel::warning) fmt::print(stderr, "tilejit: {}\n", message);
                  }});
}

int info(const Arguments& arguments) {
  verify::print_report(Json::parse(make_runtime(arguments).info()), arguments.json);
  return 0;
}

int emit(const Arguments& arguments) {
  const std::string source = make_runtime(arguments).emit(problem_of(arguments));
  if (arguments.json) {
    verify::print_report({{"source", source}}, true);
  } else {
    fmt::print("{}", source);
  }
  return 0;
}

int explain(const Arguments& arguments) {
  const std::string report = make_runtime(arguments).explain(problem_of(arguments));
  verify::print_report(Json::parse(report), arguments.json);
  return 0;
}

}  // namespace tilejit::cli
