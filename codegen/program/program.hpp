#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "codegen/base/op.hpp"

namespace tilejit {

/// A user's code, as a problem states it. Each part is given as text or as a file.
struct StatedCode {
  std::string source{};
  std::filesystem::path source_file{};
  std::string body{};
  std::filesystem::path body_file{};
  std::vector<std::filesystem::path> include_dirs{};
};

/// A user's code, with every file that it includes. NVRTC is given these files and no search path.
/// A kernel's cache key therefore covers everything that was compiled, and contains no paths.
struct Program {
  Header source;
  Header body;
  std::vector<Header> headers{};

  /// Changes whenever anything that the compiler reads does.
  std::string contents() const;
};

/// Follows every `#include`, whatever `#if` it stands under, and renames its file to the header's
/// own name. Each `__has_include` is replaced by its answer. Conditions and macros are left to the
/// compiler.
Program read_program(std::string_view op, const StatedCode& code, FindFile find);

}  // namespace tilejit
