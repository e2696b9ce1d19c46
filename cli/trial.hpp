#pragma once

#include "codegen/json.hpp"
#include "tilejit/runtime.hpp"

namespace tilejit::cli {

/// Launches a problem of one size on random data, checks it and times it. The report's "check" is
/// "ok", or says what was wrong.
Json trial(const Runtime& runtime, const Problem& problem, const LaunchOptions& options);

/// The same for any of tilejit's ops but the GEMM.
Json primitive_trial(const Runtime& runtime, const Json& stated, const LaunchOptions& options);

}  // namespace tilejit::cli
