#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>

#include "cache/entry.hpp"

namespace tilejit::cache {

/// One folder of entries. Any number of threads and processes may use it at once.
class Store {
 public:
  explicit Store(std::filesystem::path root) : root_(std::move(root)) {}

  const std::filesystem::path& root() const { return root_; }
  std::filesystem::path path_of(const Key& key) const;

  /// Nothing if the entry is missing or damaged.
  std::optional<Entry> read(const Key& key) const;

  /// `source` is kept beside the entry for people to read. Nothing reads it back.
  std::error_code write(const Key& key, const Entry& entry, std::string_view source) const;

 private:
  std::filesystem::path root_;
};

}  // namespace tilejit::cache
