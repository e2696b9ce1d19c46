#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "codegen/base/op.hpp"
#include "tilejit/custom.hpp"

namespace tilejit::custom {

/// A user's code, with every file that it includes. NVRTC is given these files and no search path.
/// A kernel's cache key therefore covers everything that was compiled, and contains no paths.
struct Program {
  Header source;
  Header body;
  std::vector<Header> headers{};
};

/// Follows every `#include`, whatever `#if` it stands under, and renames its file to the header's
/// own name. Each `__has_include` is replaced by its answer. Conditions and macros are left to the
/// compiler.
Program read_program(const Custom& kernel, FindFile find);

}  // namespace tilejit::custom
