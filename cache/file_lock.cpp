#include "cache/file_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

namespace tilejit::cache {
namespace {

/// Whether the open file is still the one at `path`. If the previous holder has removed it, locking
/// it would exclude nobody.
bool is_still_at(const std::filesystem::path& path, int file) {
  struct stat opened{};
  struct stat named{};
  return fstat(file, &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

}  // namespace

FileLock::FileLock(std::filesystem::path path)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666)) {
  if (file_ < 0) {
    if (errno == ENOENT) state_ = State::busy;
  } else if (flock(file_, LOCK_EX | LOCK_NB) == 0) {
    state_ = is_still_at(path_, file_) ? State::held : State::busy;
  } else if (errno == EWOULDBLOCK || errno == EINTR) {
    state_ = State::busy;
  }
}

FileLock FileLock::wait(std::chrono::milliseconds patience,
                        const std::function<FileLock()>& attempt) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (true) {
    if (FileLock lock = attempt(); lock.state() != State::busy) return lock;
    if (std::chrono::steady_clock::now() >= deadline) return {};
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

FileLock::~FileLock() {
  if (file_ < 0) return;
  // A child that was forked while the lock was held shares the open file, and so keeps the lock.
  // That blocks nobody, because the file is removed here.
  if (state_ != State::busy && is_still_at(path_, file_)) unlink(path_.c_str());
  close(file_);
}

}  // namespace tilejit::cache
