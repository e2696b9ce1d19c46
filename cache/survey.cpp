#include "cache/survey.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <optional>

#include "cache/files.hpp"
#include "cache/store.hpp"

namespace tilejit::cache {
namespace {

namespace fs = std::filesystem;

bool is_link(const fs::path& path) {
  std::error_code ignored;
  return fs::is_symlink(path, ignored);
}

std::optional<File> regular_file_at(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return File{path, status.st_size,
              FileTime(std::chrono::seconds(status.st_mtim.tv_sec) +
                       std::chrono::nanoseconds(status.st_mtim.tv_nsec))};
}

/// Whether to look into a folder. One that exists but is not looked into is added to `skipped`.
bool may_enter(const fs::path& path, Links links, std::vector<fs::path>& skipped) {
  std::error_code error;
  const fs::directory_iterator unused(path, error);
  if (!error && (links == Links::follow || !is_link(path))) return true;
  if (error != std::errc::no_such_file_or_directory || is_link(path)) skipped.push_back(path);
  return false;
}

bool was_written_for(const Key& key, const fs::path& path) {
  const auto head = read_head(path, kHeadBytes);
  return head && resembles_entry(key, *head);
}

InputFolder survey_input(const fs::path& path, Links links, std::vector<fs::path>& skipped) {
  InputFolder folder = {path};
  const std::string input = path.filename();
  File source;
  for (const std::string& name : names_in(path)) {
    const Key key = {input, tool_in(name, kEntryEnding)};
    if (links == Links::skip && is_link(path / name)) {
      if (!key.tool.empty()) skipped.push_back(path / name);
      continue;
    }
    const std::optional<File> file = regular_file_at(path / name);
    if (!file) {
      if (!key.tool.empty() && has_name(path / name))
        folder.entries.push_back({{path / name}, key});
      continue;
    }
    const Key intended = {input, tool_in(destination_of(name), kEntryEnding)};
    if (name == kSourceName) {
      source = *file;
    } else if (!key.tool.empty()) {
      folder.entries.push_back({*file, key, was_written_for(key, file->path)});
    } else if (!tool_in(name, kLockEnding).empty() && file->bytes == 0) {
      folder.locks.push_back(*file);
    } else if (destination_of(name) == kSourceName ||
               (!intended.tool.empty() && was_written_for(intended, file->path))) {
      folder.temporaries.push_back(*file);
    }
  }
  if (std::ranges::any_of(folder.entries, &EntryFile::is_ours) || !folder.locks.empty() ||
      !folder.temporaries.empty()) {
    folder.source = source;
  }
  return folder;
}

}  // namespace

int64_t InputFolder::bytes() const {
  int64_t sum = source.bytes;
  for (const EntryFile& entry : entries) sum += entry.is_ours ? entry.bytes : 0;
  for (const File& temporary : temporaries) sum += temporary.bytes;
  return sum;
}

int64_t Survey::bytes() const {
  int64_t sum = 0;
  for (const InputFolder& input : inputs) sum += input.bytes();
  return sum;
}

Survey survey(const fs::path& root, Links links) {
  Survey found;
  const fs::path inputs = Store(root).inputs();
  for (const std::string& name : names_in(root)) {
    const bool is_version = name.size() > 1 && name[0] == 'v' &&
                            name.find_first_not_of("0123456789", 1) == std::string::npos;
    if (std::error_code ignored;
        is_version && name != inputs.filename() && fs::is_directory(root / name, ignored)) {
      found.other_versions.push_back(name);
    }
  }
  if (!may_enter(inputs, links, found.skipped)) return found;
  for (const std::string& name : names_in(inputs)) {
    if (is_key_part(name) && may_enter(inputs / name, links, found.skipped)) {
      found.inputs.push_back(survey_input(inputs / name, links, found.skipped));
    }
  }
  return found;
}

}  // namespace tilejit::cache
