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

  /// What a lookup may use but the survey did not look into: links that were not to be followed,
  /// and inputs' folders that cannot be read.
  std::vector<std::filesystem::path> skipped;

  int64_t bytes() const;
};

/// What a survey does with the symbolic links below its root.
enum class Links {
  skip,    ///< So that pruning removes nothing outside the folder.
  follow,  ///< As a lookup does.
};

/// Finds tilejit's files under `root`, by their names and first bytes.
Survey survey(const std::filesystem::path& root, Links links = Links::skip);

}  // namespace tilejit::cache
