#pragma once

#include <string>
#include <vector>

#include "tilejit/runtime.hpp"

namespace tilejit::cli {

/// What the command line said.
struct Arguments {
  std::vector<std::string> words;  ///< An op and its key=value pairs.
  std::string target;
  std::string cache_dir;
  bool json = false;
  bool isolated = false;
  bool constant_weights = false;
};

/// A runtime that prints its warnings on standard error.
Runtime make_runtime(const Arguments& arguments);

// Each command returns its exit status, and throws what it refuses.
int demo(const Arguments& arguments);
int info(const Arguments& arguments);
int emit(const Arguments& arguments);
int explain(const Arguments& arguments);
int run(const Arguments& arguments);
int warm(const Arguments& arguments);

}  // namespace tilejit::cli
