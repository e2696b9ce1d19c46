#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <system_error>
#include <utility>

#include "cache/survey.hpp"

namespace tilejit::cache {

struct Pruned {
  int64_t entries = 0;  ///< Removed.
  int64_t bytes = 0;    ///< Removed.
  int64_t bytes_left = 0;
  FileTime last_used{};     ///< The latest use of any entry that was removed.
  std::error_code error{};  ///< Of the last file that could not be removed.
};

/// Removes what dead processes left, and then the least recently used entries until at most
/// `max_bytes` remain. Zero removes everything but the files of a write in progress.
Pruned prune(const Survey& survey, int64_t max_bytes);

/// Keeps a folder under a size limit. It measures the folder after the first write, and then about
/// once for each tenth of the limit that is written, so the average cost of a write is constant.
class Quota {
 public:
  Quota(std::filesystem::path root, int64_t max_bytes)
      : root_(std::move(root)), max_bytes_(max_bytes) {}

  /// Call after each write. It never waits for another thread.
  void spend(int64_t bytes);

  /// Whether it had to remove an entry that was used since this object was made.
  bool is_too_small() const { return is_too_small_; }

  int64_t surveys() const { return surveys_; }

 private:
  std::filesystem::path root_;
  int64_t max_bytes_;
  FileTime start_ = std::chrono::system_clock::now();
  std::atomic<int64_t> allowance_ = 0;  ///< Bytes that may be written before the next survey.
  std::atomic<int64_t> surveys_ = 0;
  std::atomic<bool> is_pruning_ = false;
  std::atomic<bool> is_too_small_ = false;
};

}  // namespace tilejit::cache
