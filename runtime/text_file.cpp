#include "runtime/text_file.hpp"

#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <fstream>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/ConvertUTF.h>

#include "codegen/base/refuse.hpp"

namespace tilejit {
namespace {

constexpr size_t kMostBytes = 16 << 20;

std::string read_bytes(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (file && bytes.size() <= kMostBytes) {
    bytes.append(block.data(), file.read(block.data(), block.size()).gcount());
  }
  if (bytes.size() > kMostBytes)
    refuse("{:?} is over the limit of {} MiB", path.string(), kMostBytes >> 20);
  if (!file.eof())
    refuse("cannot read {:?}: {}", path.string(), std::generic_category().message(errno));
  return bytes;
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path) {
  std::string bytes = read_bytes(path);
  if (const llvm::ArrayRef<char> raw(bytes.data(), bytes.size());
      llvm::hasUTF16ByteOrderMark(raw)) {
    std::string converted;
    if (raw.size() % 2 != 0 || !llvm::convertUTF16ToUTF8String(raw, converted)) {
      refuse("{:?} starts as UTF-16, but is not; save it as UTF-8", path.string());
    }
    bytes = std::move(converted);
  }
  if (bytes.find('\0') != std::string::npos) {
    refuse("{:?} holds a zero byte, so it is not text; save it as UTF-8", path.string());
  }
  std::string text;
  for (size_t i = bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0; i < bytes.size(); ++i) {
    if (bytes[i] != '\r' || bytes[i + 1] != '\n') text += bytes[i] == '\r' ? '\n' : bytes[i];
  }
  return text;
}

std::optional<std::string> find_text_file(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return std::nullopt;
  return read_text_file(path);
}

std::optional<SourceFile> find_source_file(const std::filesystem::path& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const auto resolved = [&](const std::filesystem::path& given) {
    std::error_code error;
    std::filesystem::path real = std::filesystem::canonical(given, error);
    if (error) refuse("cannot read {:?}: {}", path.string(), error.message());
    return real;
  };
  return SourceFile{{status.st_dev, status.st_ino},
                    resolved(path).filename(),
                    resolved(path.parent_path() / "."),
                    [path] { return read_text_file(path); }};
}

}  // namespace tilejit
