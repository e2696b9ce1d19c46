#pragma once

#include <fstream>

#include <gmock/gmock.h>

#include "tilejit/tilejit.hpp"
#include "verify/scratch.hpp"

namespace tilejit {

/// Compiles users' kernels, with a folder for their files and an empty cache.
class UsersCodeTest : public testing::Test {
 protected:
  /// As a new process would.
  int64_t compiles(const Custom& kernel, const char* target = "h100") const {
    const Runtime runtime({.cache_dir = folder_.path() / "cache", .target = target});
    runtime.explain(Problem(kernel));
    return runtime.counters().compiles;
  }

  auto compiling(const Custom& kernel, const char* target = "h100") const {
    return [this, kernel, target] { compiles(kernel, target); };
  }

  std::filesystem::path write(const std::string& name, const std::string& text) const {
    const auto path = folder_.path() / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
    return path;
  }

  verify::ScratchFolder folder_;
};

}  // namespace tilejit
