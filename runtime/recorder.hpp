#pragma once

#include <atomic>
#include <filesystem>
#include <mutex>
#include <optional>

#include "codegen/base/op.hpp"
#include "runtime/log.hpp"

namespace tilejit {

/// A manifest that any number of threads and processes add to. Each problem has one entry, with the
/// range from the smallest to the largest size that any of them met.
class Recorder {
 public:
  Recorder(const std::filesystem::path& path, Log log)
      : path_(std::filesystem::absolute(path)), log_(std::move(log)) {}

  /// The sizes that have already been recorded for one dispatcher.
  struct Seen {
    std::mutex mutex;
    std::optional<Range> sizes;
  };

  /// Writes only if the sizes are beyond those seen. A failure is a warning, and leaves the file as
  /// it was.
  void note(const Op& op, Range sizes, Seen& seen) const;

 private:
  void add(const Op& op, Range sizes) const;

  std::filesystem::path path_;
  Log log_;
  mutable std::atomic<bool> has_warned_ = false;
};

}  // namespace tilejit
