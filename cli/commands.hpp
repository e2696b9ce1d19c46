#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tilejit/runtime.hpp"

namespace tilejit::cli {

/// What the command line said.
struct Arguments {
  std::vector<std::string> words;  ///< An op and its key=value pairs.
  std::string target;
  std::string cache_dir;
  std::optional<std::string> max_size;
  bool json = false;
  bool isolated = false;
  bool constant_weights = false;

  std::string model;
  ModelOptions serving;
  std::string layout = "engine";
  std::optional<std::string> model_dtype;
  TuneOptions tuning;

  std::string input;  ///< The file or the spec that a command reads.
  std::string svg;
  std::optional<std::string> shared;
  std::string dtype;
  std::string begin;
  std::string end;
};

/// A mistake in the call that the parser of arguments cannot see.
class WrongCall : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A runtime that prints its warnings on standard error.
Runtime make_runtime(const Arguments& arguments);

// Each command returns its exit status, and throws what it refuses.
int cache_ls(const Arguments& arguments);
int cache_verify(const Arguments& arguments);
int cache_prune(const Arguments& arguments);
int cache_clear(const Arguments& arguments);
int demo(const Arguments& arguments);
int info(const Arguments& arguments);
int emit(const Arguments& arguments);
int explain(const Arguments& arguments);
int run(const Arguments& arguments);
int warm(const Arguments& arguments);
int tune(const Arguments& arguments);
int manifest(const Arguments& arguments);
int layout(const Arguments& arguments);
int tile_show(const Arguments& arguments);
int tile_slice(const Arguments& arguments);
int tensormap_check(const Arguments& arguments);

/// The operations of `layout` with their arguments, one a line.
std::string layout_usage();

}  // namespace tilejit::cli
