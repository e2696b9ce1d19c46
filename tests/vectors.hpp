#pragma once

#include <fstream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "codegen/base/json.hpp"

namespace tilejit {

/// The rows of a JSON Lines file in tests/data.
inline std::vector<Json> read_vectors(const std::string& name) {
  std::ifstream file(std::string(TILEJIT_TEST_DATA "/") + name);
  std::vector<Json> rows;
  for (std::string line; std::getline(file, line);) rows.push_back(Json::parse(line));
  return rows;
}

}  // namespace tilejit
