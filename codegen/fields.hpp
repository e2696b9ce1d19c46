#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "codegen/json.hpp"
#include "tilejit/launch.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// Reads the fields of one JSON object. Every refusal names `owner`, the key and the value. A
/// getter without a fallback needs its key to be there.
class Fields {
 public:
  /// Refuses an object with any key that is not among `known`.
  Fields(const Json& object, std::string_view owner, std::initializer_list<std::string_view> known);

  bool has(std::string_view key) const;

  /// A whole number, in quotes or not.
  int64_t integer(std::string_view key, std::optional<int64_t> fallback = std::nullopt) const;

  /// A whole number, or "FIRST..LAST".
  Range range(std::string_view key) const;

  DType dtype(std::string_view key) const;

  /// "row" (the default) or "column".
  Major major(std::string_view key) const;

  std::string text(std::string_view key) const;

 private:
  const Json& at(std::string_view key) const;
  [[noreturn]] void reject(std::string_view key, std::string_view rule) const;

  const Json& object_;
  std::string owner_;
};

/// As `Fields::range` reads it.
Json to_json(Range range);

}  // namespace tilejit
