#pragma once

#include "codegen/base/json.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit::cli {

/// Launches a problem of one size on random data, checks it and times it. The report's "check" is
/// "ok", or says what was wrong.
Json trial(const Runtime& runtime, const Problem& problem, const LaunchOptions& options);

}  // namespace tilejit::cli
