#pragma once

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <vector>

namespace tilejit {

/// Everything under `root` that is not a folder and whose name ends so, sorted.
inline std::vector<std::filesystem::path> files_under(const std::filesystem::path& root,
                                                      std::string_view ending = "") {
  std::vector<std::filesystem::path> files;
  for (const auto& file : std::filesystem::recursive_directory_iterator(root)) {
    if (!file.is_directory() && file.path().string().ends_with(ending)) files.push_back(file);
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace tilejit
