#pragma once

// A manifest's text and its entries, which are not checked here.

#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "codegen/base/json.hpp"

namespace tilejit {

struct ManifestFile {
  Json entries = Json::array();
  std::vector<std::string> notes{};
};

ManifestFile read_manifest(std::string_view manifest);
std::string manifest_of(const std::vector<std::string>& entries,
                        const std::vector<std::string>& notes = {});

}  // namespace tilejit
