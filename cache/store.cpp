#include "cache/store.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "cache/files.hpp"

namespace tilejit::cache {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxEntryBytes = 256 << 20;

/// Pruning can remove an input's folder, or the entry itself, between two steps of a write.
constexpr int kMostAttempts = 16;

}  // namespace

std::string tool_in(std::string_view name, std::string_view ending) {
  if (!name.ends_with(ending)) return "";
  name.remove_suffix(ending.size());
  return is_key_part(name) ? std::string(name) : "";
}

fs::path Store::inputs() const { return root_ / ("v" + std::to_string(kFormatVersion)); }

fs::path Store::path_of(const Key& key) const {
  return (inputs() / key.input / key.tool).concat(kEntryEnding);
}

std::vector<Key> Store::keys_of(const std::string& input) const {
  std::vector<Key> keys;
  for (const std::string& name : names_in(inputs() / input)) {
    const std::string tool = tool_in(name, kEntryEnding);
    if (!tool.empty()) keys.push_back({input, tool});
  }
  return keys;
}

std::optional<Entry> Store::read(const Key& key) const {
  const auto bytes = read_file(path_of(key), kMaxEntryBytes);
  return bytes ? decode(key, *bytes) : std::nullopt;
}

void Store::touch(const Key& key) const {
  utimensat(AT_FDCWD, path_of(key).c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
}

std::error_code Store::create_folder_of(const Key& key) const {
  if (is_private_) create_privately(root_);
  std::error_code error;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    fs::create_directories(inputs() / key.input, error);
    if (error != std::errc::file_exists) break;  // It was there, and was pruned the next moment.
  }
  return error;
}

std::error_code Store::write(const Key& key, const Entry& entry, std::string_view source) const {
  const fs::path path = path_of(key);
  const std::string bytes = encode(key, entry);
  std::error_code error;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    error = create_folder_of(key);
    if (!error) error = write_atomically(path.parent_path() / kSourceName, source);
    if (!error) error = write_atomically(path, bytes);
    if (!error && !read(key)) error = std::make_error_code(std::errc::io_error);
    if (error != std::errc::no_such_file_or_directory && error != std::errc::io_error) break;
  }
  // Pruning recognises a source file only by an entry beside it, so a source must not be left
  // alone.
  if (std::error_code ignored; error && keys_of(key.input).empty()) {
    fs::remove(path.parent_path() / kSourceName, ignored);
  }
  return error;
}

FileLock Store::lock(const Key& key, std::chrono::milliseconds patience,
                     const std::function<bool()>& is_done) const {
  return FileLock::wait(patience, [&]() -> FileLock {
    if (create_folder_of(key)) return {};
    FileLock lock(path_of(key).replace_extension(kLockEnding));
    if (lock.state() == FileLock::State::busy && is_done()) return {};
    return lock;
  });
}

}  // namespace tilejit::cache
