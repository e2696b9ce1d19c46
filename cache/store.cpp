#include "cache/store.hpp"

#include "cache/files.hpp"

namespace tilejit::cache {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxEntryBytes = 256 << 20;

}  // namespace

fs::path Store::path_of(const Key& key) const {
  return root_ / ("v" + std::to_string(kFormatVersion)) / key.input / (key.tool + ".entry");
}

std::optional<Entry> Store::read(const Key& key) const {
  const auto bytes = read_file(path_of(key), kMaxEntryBytes);
  return bytes ? decode(key, *bytes) : std::nullopt;
}

std::error_code Store::write(const Key& key, const Entry& entry, std::string_view source) const {
  const fs::path path = path_of(key);
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (!error) error = write_atomically(path.parent_path() / "source.cu", source);
  return error ? error : write_atomically(path, encode(key, entry));
}

}  // namespace tilejit::cache
