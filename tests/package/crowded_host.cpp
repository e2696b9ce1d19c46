// A host with its own shared LLVM, spdlog and NVRTC, which it uses before and after tilejit does.

#include <iostream>

#include <llvm/Support/CommandLine.h>
#include <nvrtc.h>
#include <spdlog/spdlog.h>

#include "tilejit/tilejit.hpp"

namespace {

bool compiles() {
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, "__global__ void own() {}", "own.cu", 0, nullptr, nullptr);
  const nvrtcResult result = nvrtcCompileProgram(program, 0, nullptr);
  nvrtcDestroyProgram(&program);
  return result == NVRTC_SUCCESS;
}

}  // namespace

int main(int argc, char** argv) try {
  const llvm::cl::opt<std::string> cache("cache");
  llvm::cl::ParseCommandLineOptions(argc, argv);
  spdlog::set_default_logger(spdlog::default_logger()->clone("tilejit"));
  spdlog::set_pattern("host: %v");
  spdlog::set_level(spdlog::level::warn);
  const bool compiled_before = compiles();

  int messages = 0;
  const tilejit::Runtime runtime(
      {.cache_dir = cache.getValue(), .log = [&](auto, auto) { ++messages; }});
  const auto report = runtime.warm({{tilejit::Problem(tilejit::Quantize{})}});
  spdlog::info("this is below the host's level");
  spdlog::warn("{} compiled, {} logged, own compiles {} {}", report.compiled, messages,
               compiled_before, compiles());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
