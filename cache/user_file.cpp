#include "cache/user_file.hpp"

#include <sys/stat.h>

#include "cache/file_lock.hpp"
#include "cache/files.hpp"

namespace tilejit::cache {
namespace {

namespace fs = std::filesystem;

/// Unlike `fs::weakly_canonical`, this also follows a link to a file that does not exist yet.
fs::path end_of_links(fs::path path, std::error_code& error) {
  constexpr int kMostLinks = 40;  // As in Linux.
  for (int links = 0; links <= kMostLinks; ++links) {
    std::error_code is_no_link;
    const fs::path target = fs::read_symlink(path, is_no_link);
    if (is_no_link) return path;
    path = path.parent_path() / target;
  }
  error = std::make_error_code(std::errc::too_many_symbolic_link_levels);
  return path;
}

}  // namespace

std::error_code rewrite_user_file(const fs::path& path,
                                  const std::function<std::optional<std::string>()>& contents) {
  struct stat old{};
  if (stat(path.c_str(), &old) == 0 && !S_ISREG(old.st_mode)) {
    return std::make_error_code(S_ISDIR(old.st_mode) ? std::errc::is_a_directory
                                                     : std::errc::operation_not_supported);
  }
  std::error_code error;
  const fs::path target = end_of_links(path, error);
  if (!error && target.has_parent_path()) fs::create_directories(target.parent_path(), error);
  if (error) return error;

  // A stopped process may hold the lock for ever, so the wait is limited. A write without the lock
  // is still atomic, but may overwrite what another process has just added.
  const FileLock lock =
      FileLock::wait(std::chrono::seconds(5), [&] { return FileLock(target.string() + ".lock"); });
  const std::optional<std::string> text = contents();
  if (!text) return {};
  return write_atomically(target, *text, stat(target.c_str(), &old) == 0 ? &old : nullptr);
}

}  // namespace tilejit::cache
