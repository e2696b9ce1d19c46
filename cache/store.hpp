#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "cache/entry.hpp"
#include "cache/file_lock.hpp"

namespace tilejit::cache {

// The files in an input's folder.
inline constexpr std::string_view kSourceName = "source.cu";
inline constexpr std::string_view kEntryEnding = ".entry";
inline constexpr std::string_view kLockEnding = ".lock";

/// Returns TOOL from a file name that is TOOL followed by `ending`, or else an empty string.
std::string tool_in(std::string_view name, std::string_view ending);

/// One folder of entries. Any number of threads and processes may use it at once.
class Store {
 public:
  /// Nothing is created before the first write. A private root is created for its owner alone.
  explicit Store(std::filesystem::path root, bool is_private = false)
      : root_(std::move(root)), is_private_(is_private) {}

  const std::filesystem::path& root() const { return root_; }

  /// The folder of this format version, which holds a folder for each input.
  std::filesystem::path inputs() const;

  std::filesystem::path path_of(const Key& key) const;

  /// The keys that have this input, sorted.
  std::vector<Key> keys_of(const std::string& input) const;

  /// Nothing if the entry is missing or damaged.
  std::optional<Entry> read(const Key& key) const;

  /// Marks the entry as just used, so that it is pruned last.
  void touch(const Key& key) const;

  /// Fails unless the entry reads back. `source` is kept beside it for people to read.
  std::error_code write(const Key& key, const Entry& entry, std::string_view source) const;

  /// Takes the lock for building an entry, waiting if another holds it. Returns without the lock
  /// once `is_done` is true or `patience` has run out, and at once if the filesystem has no locks.
  FileLock lock(const Key& key, std::chrono::milliseconds patience,
                const std::function<bool()>& is_done) const;

 private:
  std::error_code create_folder_of(const Key& key) const;

  std::filesystem::path root_;
  bool is_private_;
};

}  // namespace tilejit::cache
