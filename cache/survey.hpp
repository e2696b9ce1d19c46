#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "cache/entry.hpp"

namespace tilejit::cache {

using FileTime = std::chrono::system_clock::time_point;

struct File {
  std::filesystem::path path;
  int64_t bytes = 0;
  FileTime used{};
};

struct EntryFile : File {
  Key key{};
  bool is_ours = false;  ///< False if it has an entry's name but not an entry's contents.
};

/// tilejit's files in one input's folder.
struct InputFolder {
  std::filesystem::path path;
  std::vector<EntryFile> entries{};
  std::vector<File> temporaries{};
  std::vector<File> locks{};
  File source{};  ///< Has no path unless it lies beside another file of ours.

  int64_t bytes() const;
};

struct Survey {
  std::vector<InputFolder> inputs;
  std::vector<std::string> other_versions;  ///< Folders such as "v2", which are not looked into.

  int64_t bytes() const;
};

/// Finds tilejit's files under `root`, by their names and first bytes. Follows no link below it.
Survey survey(const std::filesystem::path& root);

}  // namespace tilejit::cache
