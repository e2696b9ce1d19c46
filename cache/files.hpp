#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace tilejit::cache {

/// The whole of a regular file of at most `max_bytes`, or nothing.
std::optional<std::string> read_file(const std::filesystem::path& path, size_t max_bytes);

/// The first `count` bytes of a regular file, or all of a shorter one.
std::optional<std::string> read_head(const std::filesystem::path& path, size_t count);

/// Whether anything has this name, even a link that leads nowhere.
bool has_name(const std::filesystem::path& path);

/// The names in a folder, sorted. None if it cannot be read.
std::vector<std::string> names_in(const std::filesystem::path& folder);

/// Creates the folder, and any above it that are missing, for their owner alone. Failures are left
/// for the write that follows to report.
void create_privately(const std::filesystem::path& folder);

/// The name that a temporary file of `write_atomically` was to get. Empty for any other name.
std::string_view destination_of(std::string_view temporary);

/// Readers see the old file or the new one, never a part. A failure leaves nothing behind. With
/// `like`, the new file gets that mode, and that owner and group if this process may set them.
std::error_code write_atomically(const std::filesystem::path& path, std::string_view bytes,
                                 const struct stat* like = nullptr);

}  // namespace tilejit::cache
