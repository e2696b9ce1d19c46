#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

namespace tilejit::cache {

/// The whole of a regular file of at most `max_bytes`, or nothing.
std::optional<std::string> read_file(const std::filesystem::path& path, size_t max_bytes);

/// Readers see the old file or the new one, never a part. A failure leaves nothing behind.
std::error_code write_atomically(const std::filesystem::path& path, std::string_view bytes);

}  // namespace tilejit::cache
