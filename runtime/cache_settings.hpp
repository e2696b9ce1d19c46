#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "tilejit/runtime.hpp"

namespace tilejit {

inline constexpr const char* kNoCacheFolder = "HOME is not set; set TILEJIT_CACHE_DIR";

/// The options about the cache, with the environment and the defaults filled in. Paths are
/// absolute, in case the process changes its working folder.
struct CacheSettings {
  std::filesystem::path folder;  ///< Empty if there is none.
  bool is_private = false;       ///< True for the default folder, which only its owner may access.
  std::vector<std::filesystem::path> layers;
  int64_t max_bytes = 0;
  OnMiss on_miss = OnMiss::compile;
};

CacheSettings cache_settings(const RuntimeOptions& options);

/// Reads a size such as 4096, 500M or 1.5GiB. K and KiB are 1024 bytes; KB is 1000. `name` is what
/// a refusal calls it.
int64_t parse_size(std::string_view name, std::string_view text);

/// Reads "compile" or "fail". A refusal calls it `name`.
OnMiss parse_on_miss(std::string_view name, std::string_view text);

}  // namespace tilejit
