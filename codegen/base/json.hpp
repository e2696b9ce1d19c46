#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace tilejit {

/// Keeps keys in the order written, so that output reads well.
using Json = nlohmann::ordered_json;

/// Parses users' JSON. Refuses broken text with its line and column, a key given twice, and text
/// past the limits on size, nesting and keys.
Json parse_json(std::string_view text);

/// The same with no limit on an object's keys, for files that other programs write. The keys come
/// out sorted, since keeping their order takes quadratic time.
Json parse_wide_json(std::string_view text);

/// For valid JSON text whose outermost object has a list under `key`, returns the line on which
/// each item of that list starts.
std::vector<int> lines_of_items(std::string_view text, std::string_view key);

/// Prints JSON on one line, with every control character escaped. Bytes that are not UTF-8, as a
/// path may hold, become U+FFFD.
std::string to_text(const Json& value);

}  // namespace tilejit
