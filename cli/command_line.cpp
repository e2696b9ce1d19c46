#include "cli/command_line.hpp"

#include <cstdio>
#include <iostream>
#include <sstream>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "codegen/base/printable.hpp"

namespace tilejit::cli {
namespace {

constexpr int kRefused = 1;
constexpr int kWrongCall = 2;

/// The command that was called, and its arguments.
struct Call {
  using Command = int (*)(const Arguments&);

  /// Adds a command that takes the common flags.
  CLI::App* add(CLI::App& parent, const char* name, Command command, const char* summary) {
    CLI::App* sub = parent.add_subcommand(name, summary);
    // Without this kind of callback, CLI11 also reads the environment for commands not called.
    sub->parse_complete_callback([this, command] { chosen = command; });
    sub->add_option("--target", arguments.target,
                    "h100, h200, a100, sm_90a, ... (default: the GPU present, else h100)");
    sub->add_option("--cache-dir", arguments.cache_dir, "Where cubins are kept")
        ->envname("TILEJIT_CACHE_DIR");
    sub->add_flag("--json", arguments.json, "Print one JSON object");
    return sub;
  }

  Arguments arguments;
  Command chosen = nullptr;
};

void add_kernel_commands(CLI::App& app, Call& call) {
  Arguments& arguments = call.arguments;
  const auto with_problem = [&](const char* name, Call::Command command, const char* summary) {
    CLI::App* sub = call.add(app, name, command, summary);
    sub->add_option("problem", arguments.words, "Such as: gemm m=16 n=4096 k=4096 dtype=bf16")
        ->required();
    return sub;
  };
  call.add(app, "demo", demo,
           "Generate, compile and cache kernels; with a GPU, launch, check and time them");
  call.add(app, "info", info, "Show the driver, GPUs, NVRTC and cache that were found");
  with_problem("emit", emit, "Print the complete source of a problem's kernel");
  with_problem("explain", explain, "Show the kernel chosen for a problem, and why");
  CLI::App* launcher = with_problem("run", run, "Launch on random data, check and time");
  launcher->add_flag("--isolated", arguments.isolated, "Do not overlap launches");
  launcher->add_flag("--constant-weights", arguments.constant_weights, "Declare b constant");

  const auto with_manifest = [&](const char* name, Call::Command command, const char* summary) {
    CLI::App* sub = call.add(app, name, command, summary);
    CLI::Option* model =
        sub->add_option("--model", arguments.model, "A Hugging Face config.json, or its folder");
    sub->add_option("problems", arguments.words,
                    "A manifest's path, or such as: gemm m=1..8192 n=4096 k=4096 dtype=bf16")
        ->excludes(model);
    sub->add_option("--tp", arguments.serving.tp, "Tensor-parallel ranks (default: 1)")
        ->needs(model);
    sub->add_option("--max-tokens", arguments.serving.max_tokens, "The largest M (default: 8192)")
        ->needs(model);
    sub->add_option("--layout", arguments.layout,
                    "engine (default), or transformers for what tilejit.torch calls")
        ->needs(model);
    sub->add_flag("--weight-only", arguments.serving.weight_only,
                  "Pack FP8 weights, and multiply them by 16-bit inputs")
        ->needs(model);
    sub->add_option("--dtype", arguments.model_dtype, "bf16 or f16 (default: the config's)")
        ->needs(model);
    return sub;
  };
  with_manifest("warm", warm,
                "Compile every kernel that a problem, a manifest or a model can need");
  CLI::App* tuner =
      with_manifest("tune", tune, "Time candidates on the GPU, and record the winners");
  tuner->add_option("--seconds", arguments.tuning.seconds,
                    "The time budget; run again to go on (default: none)");
  tuner->add_option("--candidates", arguments.tuning.candidates,
                    "How many to time for each size (default: 8)");
  tuner->add_flag("--constant-weights", arguments.tuning.constant_weights, "Declare b constant");
  with_manifest("manifest", manifest, "Print a model's problems as a manifest");
}

void add_spec_commands(CLI::App& app, Call& call) {
  Arguments& arguments = call.arguments;
  CLI::App* algebra = call.add(app, "layout", layout, "Compute with layouts in CuTe's notation");
  algebra->add_option("operation", arguments.words, "Such as: composition '(4,16):(1,4)' 8:2")
      ->required();
  algebra->footer(layout_usage());

  CLI::App* tile = app.add_subcommand("tile", "Show or slice a tile distribution");
  tile->require_subcommand(1);
  const auto with_spec = [&](const char* name, Call::Command command, const char* summary) {
    CLI::App* sub = call.add(*tile, name, command, summary);
    sub->add_option("spec", arguments.input, R"(A JSON file, or JSON such as '{"mma":"a"}')")
        ->required();
    return sub;
  };
  CLI::App* show = with_spec("show", tile_show, "Print the thread and slot of each element");
  show->add_option("--svg", arguments.svg, "Also draw the tile in this file");
  CLI::Option* shared =
      show->add_option("--shared", arguments.shared,
                       "Report vector width and bank conflicts for this shared layout");
  shared->needs(show->add_option("--dtype", arguments.dtype, "Of the shared tile")->needs(shared));
  CLI::App* slice = with_spec("slice", tile_slice, "Slice a distribution, and print it as JSON");
  slice->add_option("--begin", arguments.begin, "Such as 0,16")->required();
  slice->add_option("--end", arguments.end, "Such as -1,32; -1 is the whole extent")->required();

  CLI::App* maps = app.add_subcommand("tensormap", "Check TMA tensor maps, with no GPU");
  maps->require_subcommand(1);
  call.add(*maps, "check", tensormap_check, "Say whether the driver accepts each map, or why not")
      ->add_option("file", arguments.input, "JSON Lines, one map a line")
      ->required();
}

void add_cache_commands(CLI::App& app, Call& call) {
  CLI::App* cache = app.add_subcommand("cache", "List, check or shrink the cache of kernels");
  cache->require_subcommand(1);
  call.add(*cache, "ls", cache_ls, "List the entries");
  call.add(*cache, "verify", cache_verify, "Check every entry; exit with 1 if any is damaged");
  call.add(*cache, "prune", cache_prune, "Remove the least recently used entries")
      ->add_option("--max-size", call.arguments.max_size,
                   "Such as 1G (default: TILEJIT_CACHE_MAX_SIZE, else 4G)");
  call.add(*cache, "clear", cache_clear, "Remove every entry");
}

int parse_and_run(int argc, const char* const* argv) {
  CLI::App app("Generates, compiles, caches and launches GPU kernels.", "tilejit");
  app.require_subcommand(1);
  app.footer("Example: tilejit explain gemm m=16 n=4096 k=4096 dtype=bf16");
  Call call;
  add_kernel_commands(app, call);
  add_cache_commands(app, call);
  add_spec_commands(app, call);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::ostringstream message;
    const int status = app.exit(error, std::cout, message);
    std::cerr << printable(message.str());
    return status == 0 ? 0 : kWrongCall;
  }
  const int status = call.chosen(call.arguments);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw std::runtime_error("cannot write to standard output");
  }
  return status;
}

}  // namespace

int run_command_line(int argc, const char* const* argv) {
  try {
    return parse_and_run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "tilejit: " << printable(error.what()) << '\n';
    return dynamic_cast<const WrongCall*>(&error) != nullptr ? kWrongCall : kRefused;
  }
}

}  // namespace tilejit::cli
