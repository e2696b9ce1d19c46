#pragma once

#include "cli/commands.hpp"
#include "codegen/json.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit::cli {

/// From the command line's words: an op and its keys, a JSON object, or the path of one.
Problem problem_of(const Arguments& arguments);

/// Launches a problem of one size on random data, checks it and times it. The report's "check" is
/// "ok", or says what was wrong.
Json trial(const Runtime& runtime, const Problem& problem, const LaunchOptions& options);

}  // namespace tilejit::cli
