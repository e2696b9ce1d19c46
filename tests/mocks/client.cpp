// A process that wants one kernel: client find|fetch|load PATIENCE_MS. It takes its options from
// the environment, and prints what happened.

#include <cstdio>

#include <fmt/format.h>

#include "runtime/engine.hpp"
#include "tests/tiny_kernel.hpp"

int main(int argc, char** argv) try {
  using namespace tilejit;
  if (argc != 3) return 2;
  const std::string_view action = argv[1];
  Engine engine({.log =
                     [](LogLevel level, std::string_view message) {
                       if (level == LogLevel::warning) fmt::print("warning: {}\n", message);
                     }},
                std::chrono::milliseconds(std::stoi(argv[2])));
  const Binary* binary = action == "find" ? engine.find(tiny_kernel(), kDefaultTarget)
                                          : engine.fetch(tiny_kernel(), kDefaultTarget).binary;
  if (binary == nullptr) {
    fmt::print("missing\n");
    return 0;
  }
  if (!binary->cubin.starts_with("\177ELF")) return 1;
  if (action == "load") engine.load(*binary, 0);
  fmt::print("{} {}\n", engine.counters().compiles == 0 ? "cached" : "compiled",
             binary->nvrtc_version);
  return 0;
} catch (const std::exception& error) {
  std::printf("error: %s\n", error.what());
  return 1;
}
