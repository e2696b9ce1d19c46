#pragma once

// How one field of a problem is read from JSON and written back.

#include <string>
#include <string_view>
#include <type_traits>

#include <nlohmann/json.hpp>

#include "codegen/base/fields.hpp"
#include "codegen/base/refuse.hpp"

namespace tilejit {

/// An enum for which `names_of` lists the words for its values, in their order.
template <class Enum>
concept NamedEnum = requires(Enum value) { names_of(value); };

template <NamedEnum Enum>
std::string_view name_of(Enum value) {
  const auto names = names_of(value);
  const auto index = static_cast<size_t>(value);
  if (index >= names.size()) {
    refuse("{} is no value of the enum that starts with {}", static_cast<int>(value), names[0]);
  }
  return names[index];
}

/// An op specialises this for a field of a type of its own. If that type is not a number, an enum
/// or a string, it also needs `static void add_to(PlanKey&, const T&)`.
template <class T>
struct Codec {
  static T read(const Fields& fields, std::string_view key) {
    if constexpr (std::is_same_v<T, bool>) {
      return fields.flag(key);
    } else if constexpr (std::is_same_v<T, int>) {
      return fields.small_integer(key);
    } else if constexpr (std::is_same_v<T, int64_t>) {
      return fields.integer(key);
    } else if constexpr (std::is_same_v<T, uint64_t>) {
      return fields.unsigned_integer(key);
    } else if constexpr (std::is_same_v<T, DType>) {
      return fields.dtype(key);
    } else if constexpr (std::is_same_v<T, Major>) {
      return fields.major(key);
    } else if constexpr (std::is_same_v<T, Coord>) {
      return fields.coord(key);
    } else if constexpr (NamedEnum<T>) {
      return static_cast<T>(fields.choice(key, names_of(T{})));
    } else {
      return fields.text(key);
    }
  }

  static Json write(const T& value) {
    if constexpr (std::is_same_v<T, Major>) {
      return value == Major::row ? "row" : "column";
    } else if constexpr (std::is_same_v<T, Coord>) {
      return to_json(value);
    } else if constexpr (std::is_enum_v<T>) {
      return name_of(value);
    } else {
      return value;
    }
  }
};

}  // namespace tilejit
