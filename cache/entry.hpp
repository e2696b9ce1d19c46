#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tilejit::cache {

inline constexpr int kFormatVersion = 1;

/// Where an entry is filed: first by its input (what was compiled), and then by its tool (what
/// compiled it).
struct Key {
  std::string input;
  std::string tool;

  /// Hashes the two descriptions.
  static Key of(std::string_view input, std::string_view tool);

  friend bool operator==(const Key&, const Key&) = default;
};

struct Entry {
  std::string note;  ///< One line that describes the payload.
  std::string payload;

  friend bool operator==(const Entry&, const Entry&) = default;
};

/// The bytes of an entry's file; docs/cache.md gives the format.
std::string encode(const Key& key, const Entry& entry);

/// Returns nothing unless the bytes are undamaged and were written for this key.
std::optional<Entry> decode(const Key& key, std::string_view bytes);

/// Whether `name` could be one half of a key.
bool is_key_part(std::string_view name);

/// How many of a file's first bytes `resembles_entry` needs.
inline constexpr size_t kHeadBytes = 160;

/// Whether a file that starts with `head` was written as this key's entry, even if it has since
/// been cut short, zeroed or had bits flipped.
bool resembles_entry(const Key& key, std::string_view head);

}  // namespace tilejit::cache
