#pragma once

#include <cstdlib>
#include <string>

namespace tilejit {

/// The variable's value. One that is not set reads as empty.
inline std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): tilejit never sets any.
  return value == nullptr ? "" : value;
}

}  // namespace tilejit
