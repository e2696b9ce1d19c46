#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <system_error>

namespace tilejit::cache {

/// Atomically replaces a file that the user owns, such as a recorded manifest, or creates it and
/// its folder. `contents` returns the new text, or nothing to leave the file alone. It may read the
/// old text, since other processes that rewrite the file wait for it.
///
/// Symbolic links stay, and the file that they lead to is replaced. It keeps its mode, and its
/// owner and group if this process may set them. A device, a pipe or a folder is never replaced.
std::error_code rewrite_user_file(const std::filesystem::path& path,
                                  const std::function<std::optional<std::string>()>& contents);

}  // namespace tilejit::cache
