#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace tilejit {

/// Keeps keys in the order written, so that output reads well.
using Json = nlohmann::ordered_json;

/// Parses users' JSON. Refuses broken text with its line and column, a key given twice, and text
/// past the limits on size, nesting and keys.
Json parse_json(std::string_view text);

/// Prints JSON on one line. Bytes that are not UTF-8, as a path may hold, become U+FFFD.
std::string to_text(const Json& value);

}  // namespace tilejit
