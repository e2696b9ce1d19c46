#pragma once

// A manifest's text and its entries, which are not checked here.

#include <string>
#include <string_view>
#include <vector>

#include "codegen/base/json.hpp"

namespace tilejit {

Json entries_of(std::string_view manifest);
std::string manifest_of(const std::vector<std::string>& entries);

}  // namespace tilejit
