// LLVM's temporary files install signal handlers and reseed rand(), which a library inside someone
// else's process must not do, so this uses the standard library.

#include "cache/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <random>
#include <tuple>
#include <utility>

namespace tilejit::cache {

namespace fs = std::filesystem;

namespace {

/// Creates an empty file that only its owner can open, until `copy_access` lets others in.
void create_closed(const fs::path& path) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file >= 0) close(file);
}

/// Failures are ignored. Only root may give a file away, and some filesystems have no modes.
void copy_access(const struct stat& from, const fs::path& path) {
  constexpr auto kUnchanged = static_cast<uid_t>(-1);
  std::ignore = chown(path.c_str(), kUnchanged, from.st_gid);
  std::ignore = chown(path.c_str(), from.st_uid, kUnchanged);
  chmod(path.c_str(), from.st_mode & ALLPERMS);
}

}  // namespace

std::optional<std::string> read_file(const fs::path& path, size_t max_bytes) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return std::nullopt;
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const std::streamoff size = file.tellg();
  if (size < 0 || std::cmp_greater(size, max_bytes)) return std::nullopt;
  std::string bytes(size, '\0');
  if (!file.seekg(0).read(bytes.data(), size)) return std::nullopt;
  return bytes;
}

std::optional<std::string> read_head(const fs::path& path, size_t count) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return std::nullopt;
  std::string bytes(count, '\0');
  if (file.read(bytes.data(), static_cast<std::streamsize>(count)).bad()) return std::nullopt;
  bytes.resize(file.gcount());
  return bytes;
}

bool has_name(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type() != fs::file_type::not_found;
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    names.push_back(file->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

void create_privately(const std::filesystem::path& folder) {
  if (std::error_code ignored;
      !folder.has_relative_path() || std::filesystem::exists(folder, ignored))
    return;
  create_privately(folder.parent_path());
  mkdir(folder.c_str(), S_IRWXU);
}

std::string_view destination_of(std::string_view temporary) {
  constexpr std::string_view kEnd = ".tmp";
  if (!temporary.ends_with(kEnd)) return {};
  temporary.remove_suffix(kEnd.size());
  const size_t dot = temporary.find_last_not_of("0123456789");
  const bool has_number = dot < temporary.size() - 1 && temporary[dot] == '.';
  return has_number ? temporary.substr(0, dot) : std::string_view();
}

std::error_code write_atomically(const fs::path& path, std::string_view bytes,
                                 const struct stat* like) {
  std::random_device random;
  fs::path temporary = path;
  temporary += "." + std::to_string(uint64_t{random()} << 32 | random()) + ".tmp";

  if (like != nullptr) create_closed(temporary);

  // There is no fsync: after a power cut, the checksum rejects what did not reach the disk.
  errno = EIO;
  std::ofstream file(temporary, std::ios::binary);
  file.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  file.close();
  std::error_code error;
  if (file.fail()) {
    error.assign(errno, std::generic_category());
  } else {
    if (like != nullptr) copy_access(*like, temporary);
    fs::rename(temporary, path, error);
  }
  if (error) {
    std::error_code ignored;
    fs::remove(temporary, ignored);
  }
  return error;
}

}  // namespace tilejit::cache
