#pragma once

namespace tilejit::cli {

/// The whole `tilejit` command, with the arguments and the result of `main`.
int run_command_line(int argc, const char* const* argv);

}  // namespace tilejit::cli
