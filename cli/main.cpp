#include <cstdio>
#include <iostream>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"

namespace tilejit::cli {
namespace {

constexpr int kRefused = 1;
constexpr int kWrongCall = 2;

int parse_and_run(int argc, char** argv) {
  CLI::App app("Generates, compiles, caches and launches GPU kernels.", "tilejit");
  app.require_subcommand(1);
  app.footer("Example: tilejit explain gemm m=16 n=4096 k=4096 dtype=bf16");
  Arguments arguments;
  int (*chosen)(const Arguments&) = nullptr;

  const auto add = [&](const char* name, int (*command)(const Arguments&), const char* summary) {
    CLI::App* sub = app.add_subcommand(name, summary);
    sub->parse_complete_callback([&chosen, command] { chosen = command; });
    sub->add_option("--target", arguments.target,
                    "h100, h200, a100, sm_90a, ... (default: the GPU present, else h100)");
    sub->add_option("--cache-dir", arguments.cache_dir, "Where cubins are kept")
        ->envname("TILEJIT_CACHE_DIR");
    sub->add_flag("--json", arguments.json, "Print one JSON object");
    return sub;
  };
  const auto with_problem = [&](CLI::App* sub) {
    sub->add_option("problem", arguments.words, "Such as: gemm m=16 n=4096 k=4096 dtype=bf16")
        ->required();
    return sub;
  };
  add("demo", demo, "Generate, compile and cache kernels; with a GPU, launch, check and time them");
  add("info", info, "Show the driver, GPUs, NVRTC and cache that were found");
  with_problem(add("emit", emit, "Print the complete source of a problem's kernel"));
  with_problem(add("explain", explain, "Show the kernel chosen for a problem, and why"));
  CLI::App* launcher = with_problem(add("run", run, "Launch on random data, check and time"));
  launcher->add_flag("--isolated", arguments.isolated, "Do not overlap launches");
  launcher->add_flag("--constant-weights", arguments.constant_weights, "Declare b constant");
  with_problem(add("warm", warm, "Compile every kernel for a range of sizes, such as m=1..8192"));

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongCall;
  }
  const int status = chosen(arguments);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw std::runtime_error("cannot write to standard output");
  }
  return status;
}

}  // namespace
}  // namespace tilejit::cli

int main(int argc, char** argv) {
  try {
    return tilejit::cli::parse_and_run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "tilejit: " << error.what() << '\n';
    return tilejit::cli::kRefused;
  }
}
