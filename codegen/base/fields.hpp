#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/base/json.hpp"
#include "tilejit/coord.hpp"
#include "tilejit/launch.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit {

/// Reads the fields of one JSON object. Every refusal names `owner`, the key and the value. A
/// getter without a fallback needs its key to be there.
class Fields {
 public:
  /// Refuses an object with any key that is not among `known`.
  Fields(const Json& object, std::string_view owner, std::span<const std::string_view> known);
  Fields(const Json& object, std::string_view owner, std::initializer_list<std::string_view> known)
      : Fields(object, owner, std::span(known)) {}

  bool has(std::string_view key) const;

  /// A whole number, in quotes or not.
  int64_t integer(std::string_view key, std::optional<int64_t> fallback = std::nullopt) const;

  uint64_t unsigned_integer(std::string_view key) const;

  /// One that an `int` holds.
  int small_integer(std::string_view key, std::optional<int> fallback = std::nullopt) const;

  /// A whole number, or "FIRST..LAST".
  Range range(std::string_view key) const;

  DType dtype(std::string_view key, std::optional<DType> fallback = std::nullopt) const;

  /// "row" (the default) or "column".
  Major major(std::string_view key) const;

  std::string text(std::string_view key,
                   std::optional<std::string_view> fallback = std::nullopt) const;

  /// True or false, in quotes or not. False by default.
  bool flag(std::string_view key) const;

  /// The index of the value among `names`.
  size_t choice(std::string_view key, std::span<const std::string_view> names,
                std::optional<size_t> fallback = std::nullopt) const;

  /// A list of up to `kMaxRank` whole numbers, or "4,8" as the command line gives one.
  Coord coord(std::string_view key) const;

  /// A list or an object, or the text of one as the command line gives it. Empty by default.
  Json list(std::string_view key) const;
  Json object(std::string_view key) const;

  const Json& at(std::string_view key) const;
  [[noreturn]] void reject(std::string_view key, std::string_view rule) const;

 private:
  Json nested(std::string_view key, const Json& empty) const;

  const Json& object_;
  std::string owner_;
};

/// As `Fields::range` reads it.
Json to_json(Range range);
Json to_json(const Coord& coord);

/// A whole number, in quotes or not.
std::optional<int64_t> integer_of(const Json& value);

/// A list of them.
std::optional<std::vector<int64_t>> integers_of(const Json& value);

}  // namespace tilejit
