#pragma once

// A manifest's text and its entries, which are not checked here.

#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "codegen/base/json.hpp"
#include "tilejit/manifest.hpp"

namespace tilejit {

struct ManifestFile {
  Json entries = Json::array();
  std::vector<std::string> notes{};
  Json extras = Json::array();
};

ManifestFile read_manifest(std::string_view manifest);
std::string text_of(const ManifestFile& file);

/// The problems, and then the extras.
std::vector<Problem> all_problems_of(const Manifest& manifest);

}  // namespace tilejit
