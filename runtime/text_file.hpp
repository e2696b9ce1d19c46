#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "codegen/base/op.hpp"

namespace tilejit {

/// A user's text file, or a pipe, of at most 16 MiB. It is returned as UTF-8 with no byte-order
/// mark and with LF line ends, however it was saved. Refuses one that cannot be read.
std::string read_text_file(const std::filesystem::path& path);

/// The same, or nothing if there is no such file.
std::optional<std::string> find_text_file(const std::filesystem::path& path);

/// Finds a file that a user's kernel names, without reading it yet.
std::optional<SourceFile> find_source_file(const std::filesystem::path& path);

}  // namespace tilejit
