#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <utility>

namespace tilejit::cache {

/// An exclusive lock on an empty file, which exists only while it is held. It excludes threads as
/// well as processes, and the system frees it when its holder dies.
class FileLock {
 public:
  enum class State {
    held,
    busy,         ///< Someone else has it, or has just removed its file or folder. Try again.
    unavailable,  ///< The folder cannot be written, or its filesystem has no locks.
  };

  FileLock() = default;

  /// Tries once, without waiting.
  explicit FileLock(std::filesystem::path path);

  /// Calls `attempt` until it is not busy. Returns no lock once `patience` has run out.
  static FileLock wait(std::chrono::milliseconds patience,
                       const std::function<FileLock()>& attempt);

  FileLock(FileLock&& other) noexcept
      : path_(std::move(other.path_)),
        file_(std::exchange(other.file_, -1)),
        state_(other.state_) {}
  FileLock& operator=(FileLock&&) = delete;
  ~FileLock();

  State state() const { return state_; }

 private:
  std::filesystem::path path_;
  int file_ = -1;
  State state_ = State::unavailable;
};

}  // namespace tilejit::cache
