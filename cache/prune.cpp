#include "cache/prune.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "cache/file_lock.hpp"

namespace tilejit::cache {
namespace {

/// On a filesystem without locks, a temporary file is taken to be abandoned once it is this old.
constexpr std::chrono::minutes kLongestWrite{10};

bool remove_file(const File& file, Pruned& pruned) {
  if (file.path.empty()) return false;
  if (unlink(file.path.c_str()) == 0) {
    pruned.bytes += file.bytes;
  } else if (errno != ENOENT) {
    pruned.error.assign(errno, std::generic_category());
    return false;
  }
  pruned.bytes_left -= file.bytes;
  return true;
}

void remove_source_and_folder(const InputFolder& folder, Pruned& pruned) {
  remove_file(folder.source, pruned);
  rmdir(folder.path.c_str());  // Fails, as it should, if anything is left in it.
}

/// Returns false, and removes nothing, if someone is building an entry in the folder.
bool remove_leftovers(const InputFolder& folder, bool is_clearing, Pruned& pruned) {
  std::vector<FileLock> locks;  // Each removes its file when it goes.
  for (const File& file : folder.locks) {
    if (locks.emplace_back(file.path).state() == FileLock::State::busy) return false;
  }
  const bool writer_died = !locks.empty() && locks.front().state() == FileLock::State::held;
  const FileTime long_ago = std::chrono::system_clock::now() - kLongestWrite;
  bool is_idle = true;
  for (const File& file : folder.temporaries) {
    if (is_clearing || writer_died || file.used < long_ago) {
      remove_file(file, pruned);
    } else {
      is_idle = false;
    }
  }
  return is_idle;
}

}  // namespace

Pruned prune(const Survey& survey, int64_t max_bytes) {
  struct Candidate {
    const EntryFile* entry;
    size_t input;
  };
  Pruned pruned = {.bytes_left = survey.bytes()};
  std::vector<Candidate> candidates;
  std::vector<int> entries_left(survey.inputs.size());
  for (size_t i = 0; i < survey.inputs.size(); ++i) {
    const InputFolder& folder = survey.inputs[i];
    if (!remove_leftovers(folder, max_bytes == 0, pruned)) continue;
    for (const EntryFile& entry : folder.entries) {
      if (!entry.is_ours) continue;
      candidates.push_back({&entry, i});
      ++entries_left[i];
    }
    if (entries_left[i] == 0) remove_source_and_folder(folder, pruned);
  }
  std::ranges::sort(candidates, {},
                    [](const Candidate& c) { return std::pair(c.entry->used, c.input); });
  for (const auto [entry, input] : candidates) {
    if (max_bytes > 0 && pruned.bytes_left <= max_bytes) break;
    if (!remove_file(*entry, pruned)) continue;
    ++pruned.entries;
    pruned.last_used = entry->used;
    if (--entries_left[input] == 0) remove_source_and_folder(survey.inputs[input], pruned);
  }
  return pruned;
}

void Quota::spend(int64_t bytes) {
  allowance_ -= bytes;
  // Prune again if other threads used up the new allowance while this one was pruning.
  while (allowance_ < 0 && !is_pruning_.exchange(true)) {
    allowance_ = 0;
    ++surveys_;
    const Survey found = survey(root_);
    const int64_t tenth = max_bytes_ / 10;
    const Pruned pruned =
        prune(found, found.bytes() > max_bytes_ ? max_bytes_ - tenth : max_bytes_);
    if (pruned.last_used >= start_) is_too_small_ = true;
    // Even if too little could be removed, allow some writes, or each one would cause another
    // survey.
    const int64_t room = max_bytes_ - pruned.bytes_left;
    allowance_ += room < 0 ? tenth : std::min(room, tenth);
    is_pruning_ = false;
  }
}

}  // namespace tilejit::cache
