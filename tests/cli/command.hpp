#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "verify/scratch.hpp"

namespace tilejit {

struct Outcome {
  int status;
  std::string out;
  std::string err;

  nlohmann::json json() const { return nlohmann::json::parse(out); }
};

/// Runs the real command, in a folder of its own and with no GPU in sight.
class Command : public testing::Test {
 protected:
  /// `arguments` and `variables` are read by the shell.
  Outcome tilejit(const std::string& arguments, const std::string& variables = "") const {
    const std::string line = "cd '" + folder_.path().string() +
                             "' && CUDA_VISIBLE_DEVICES= TILEJIT_CACHE_DIR=cache " + variables +
                             " '" TILEJIT_COMMAND "' >stdout 2>stderr " + arguments;
    const int status =
        std::system(line.c_str());  // NOLINT(bugprone-command-processor,concurrency-mt-unsafe)
    return {WEXITSTATUS(status), read("stdout"), read("stderr")};
  }

  std::string read(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(folder_.path() / name).rdbuf();
    return text.str();
  }

  verify::ScratchFolder folder_;
};

}  // namespace tilejit
