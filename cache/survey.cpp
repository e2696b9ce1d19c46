#include "cache/survey.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <optional>

#include "cache/files.hpp"
#include "cache/store.hpp"

namespace tilejit::cache {
namespace {

namespace fs = std::filesystem;

bool is_real_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(fs::symlink_status(path, ignored));
}

std::optional<File> regular_file_at(const fs::path& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return File{path, status.st_size,
              FileTime(std::chrono::seconds(status.st_mtim.tv_sec) +
                       std::chrono::nanoseconds(status.st_mtim.tv_nsec))};
}

bool was_written_for(const Key& key, const fs::path& path) {
  const auto head = read_head(path, kHeadBytes);
  return head && resembles_entry(key, *head);
}

InputFolder survey_input(const fs::path& path) {
  InputFolder folder = {path};
  const std::string input = path.filename();
  File source;
  for (const std::string& name : names_in(path)) {
    const std::optional<File> file = regular_file_at(path / name);
    if (!file) continue;
    const Key key = {input, tool_in(name, kEntryEnding)};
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

Survey survey(const fs::path& root) {
  Survey found;
  const fs::path inputs = Store(root).inputs();
  for (const std::string& name : names_in(root)) {
    const bool is_version = name.size() > 1 && name[0] == 'v' &&
                            name.find_first_not_of("0123456789", 1) == std::string::npos;
    if (is_version && name != inputs.filename() && is_real_folder(root / name)) {
      found.other_versions.push_back(name);
    }
  }
  if (!is_real_folder(inputs)) return found;
  for (const std::string& name : names_in(inputs)) {
    if (is_key_part(name) && is_real_folder(inputs / name)) {
      found.inputs.push_back(survey_input(inputs / name));
    }
  }
  return found;
}

}  // namespace tilejit::cache
