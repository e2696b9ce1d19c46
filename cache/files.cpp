// LLVM's temporary files install signal handlers and reseed rand(), which a library inside someone
// else's process must not do, so this uses the standard library.

#include "cache/files.hpp"

#include <cerrno>
#include <fstream>
#include <random>

namespace tilejit::cache {

namespace fs = std::filesystem;

std::optional<std::string> read_file(const fs::path& path, size_t max_bytes) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return std::nullopt;
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const std::streamoff size = file.tellg();
  if (size < 0 || static_cast<size_t>(size) > max_bytes) return std::nullopt;
  std::string bytes(size, '\0');
  if (!file.seekg(0).read(bytes.data(), size)) return std::nullopt;
  return bytes;
}

std::error_code write_atomically(const fs::path& path, std::string_view bytes) {
  std::random_device random;
  fs::path temporary = path;
  temporary += "." + std::to_string(uint64_t{random()} << 32 | random()) + ".tmp";

  // There is no fsync: after a power cut, the checksum rejects what did not reach the disk.
  errno = EIO;
  std::ofstream file(temporary, std::ios::binary);
  file.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  file.close();
  std::error_code error;
  if (file.fail()) {
    error.assign(errno, std::generic_category());
  } else {
    fs::rename(temporary, path, error);
  }
  if (error) {
    std::error_code ignored;
    fs::remove(temporary, ignored);
  }
  return error;
}

}  // namespace tilejit::cache
