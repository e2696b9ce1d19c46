#pragma once

// How a compiled kernel is filed in the cache, which itself knows nothing of CUDA.

#include <optional>
#include <string>
#include <vector>

#include "cache/store.hpp"
#include "codegen/base/op.hpp"

namespace tilejit {

struct Compiler {
  int version = 0;
  std::string build_id;
  std::vector<std::string> options;
};

struct Cubin {
  std::string kernel;
  std::string architecture;
  int nvrtc_version = 0;
  int registers = 0;
  std::string bytes;
};

// The two halves of a `cache::Key`.
std::string input_key(const KernelSource& source, const Target& target);
std::string tool_key(const Compiler& compiler, std::string_view kernel);

/// What release 0.1 filed every kernel of a source under.
std::string nameless_tool_key(const Compiler& compiler);

cache::Entry entry_of(const Cubin& cubin, const Compiler& compiler);

/// Nothing if the entry is missing or damaged, or does not hold and describe a cubin.
std::optional<Cubin> read_cubin(const cache::Store& store, const cache::Key& key);

}  // namespace tilejit
