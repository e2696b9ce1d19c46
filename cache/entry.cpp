#include "cache/entry.hpp"

#include <llvm/ADT/StringRef.h>

#include "cache/digest.hpp"

namespace tilejit::cache {
namespace {

constexpr size_t kKeyDigits = 32;

std::string header_start() {
  return "tilejit-entry " + std::to_string(kFormatVersion) + "\nsha256 ";
}

std::string key_line(const Key& key) { return "key " + key.input + "/" + key.tool + "\n"; }

}  // namespace

Key Key::of(std::string_view input, std::string_view tool) {
  return {digest(input).substr(0, kKeyDigits), digest(tool).substr(0, kKeyDigits)};
}

std::string encode(const Key& key, const Entry& entry) {
  const std::string body = key_line(key) + entry.note + "\n" + entry.payload;
  return header_start() + digest(body) + "\n" + body;
}

std::optional<Entry> decode(const Key& key, std::string_view bytes) {
  llvm::StringRef rest(bytes.data(), bytes.size());
  if (!rest.consume_front(header_start())) return std::nullopt;
  auto [checksum, body] = rest.split('\n');
  if (checksum != digest({body.data(), body.size()}) || !body.consume_front(key_line(key))) {
    return std::nullopt;
  }
  const auto [note, payload] = body.split('\n');
  return Entry{note.str(), payload.str()};
}

bool is_key_part(std::string_view name) {
  return name.size() == kKeyDigits &&
         name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool resembles_entry(const Key& key, std::string_view head) {
  constexpr size_t kNowhere = std::string_view::npos;
  return head.starts_with(header_start()) || header_start().starts_with(head) ||
         head.find(key_line(key)) != kNowhere || head.find_first_not_of('\0') == kNowhere;
}

}  // namespace tilejit::cache
