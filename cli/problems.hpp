#pragma once

#include "cli/commands.hpp"
#include "tilejit/manifest.hpp"

namespace tilejit::cli {

/// From `--model`, or from the words: an op and its keys, JSON, or the path of a file of JSON.
Manifest manifest_of(const Arguments& arguments);

/// The same, where they must state one problem.
Problem problem_of(const Arguments& arguments);

}  // namespace tilejit::cli
