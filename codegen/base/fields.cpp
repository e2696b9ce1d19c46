#include "codegen/base/fields.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "codegen/base/refuse.hpp"

namespace tilejit {
namespace {

std::optional<int64_t> parse_integer(llvm::StringRef text) {
  int64_t value = 0;
  if (text.trim().getAsInteger(10, value)) return std::nullopt;
  return value;
}

std::string suggestion(llvm::StringRef key, std::span<const std::string_view> known) {
  for (const std::string_view name : known) {
    const unsigned allowed = name.size() / 4;
    const llvm::StringRef candidate(name.data(), name.size());
    if (candidate.edit_distance(key.lower(), true, allowed + 1) <= allowed) {
      return fmt::format(" (did you mean \"{}\"?)", name);
    }
  }
  return "";
}

}  // namespace

std::optional<int64_t> integer_of(const Json& value) {
  if (value.is_string()) return parse_integer(value.get_ref<const std::string&>());
  if (value.is_number_integer()) return parse_integer(value.dump());
  // A whole number may be written as a real, since a script that divides writes 4096.0.
  constexpr double kLargestExact = 0x1p53;
  if (value.is_number_float()) {
    const auto number = value.get<double>();
    if (std::abs(number) <= kLargestExact && number == std::trunc(number)) return int64_t(number);
  }
  return std::nullopt;
}

std::optional<std::vector<int64_t>> integers_of(const Json& value) {
  if (!value.is_array()) return std::nullopt;
  std::vector<int64_t> integers;
  for (const Json& item : value) {
    const auto integer = integer_of(item);
    if (!integer) return std::nullopt;
    integers.push_back(*integer);
  }
  return integers;
}

Fields::Fields(const Json& object, std::string_view owner, std::span<const std::string_view> known)
    : object_(object), owner_(owner) {
  if (!object.is_object()) refuse("{}: expected a JSON object, not {}", owner, object.type_name());
  for (const auto& item : object.items()) {
    if (std::ranges::find(known, item.key()) == known.end()) {
      refuse("{}: unknown key {}{}; the keys are {}", owner, quote(item.key()),
             suggestion(item.key(), known), fmt::join(known, ", "));
    }
  }
}

bool Fields::has(std::string_view key) const { return object_.contains(std::string(key)); }

const Json& Fields::at(std::string_view key) const {
  if (!has(key)) refuse("{}: {} is missing", owner_, key);
  return object_.at(std::string(key));
}

void Fields::reject(std::string_view key, std::string_view rule) const {
  const Json& value = at(key);
  refuse("{}: {} is {:.90}, but must be {}", owner_, key,
         value.is_string() ? quote(value.get<std::string>()) : to_text(value), rule);
}

int64_t Fields::integer(std::string_view key, std::optional<int64_t> fallback) const {
  if (fallback && !has(key)) return *fallback;
  const auto value = integer_of(at(key));
  if (!value) reject(key, "a whole number that fits in 64 bits");
  return *value;
}

uint64_t Fields::unsigned_integer(std::string_view key) const {
  uint64_t value = 0;
  if (!llvm::StringRef(to_text(at(key))).trim("\" ").getAsInteger(10, value)) return value;
  if (integer(key) < 0) reject(key, "0 or more");
  return integer(key);
}

int Fields::small_integer(std::string_view key, std::optional<int> fallback) const {
  const int64_t value = integer(key, fallback);
  if (!std::in_range<int>(value)) reject(key, "a whole number that fits in 32 bits");
  return static_cast<int>(value);
}

Range Fields::range(std::string_view key) const {
  const Json& value = at(key);
  if (const auto single = integer_of(value)) return {*single, *single};
  if (value.is_string()) {
    const auto [left, right] = llvm::StringRef(value.get_ref<const std::string&>()).split("..");
    const auto first = parse_integer(left);
    const auto last = parse_integer(right);
    if (first && last) return {*first, *last};
  }
  reject(key, "a whole number that fits in 64 bits, or a range of them such as 1..8192");
}

std::string Fields::text(std::string_view key, std::optional<std::string_view> fallback) const {
  if (fallback && !has(key)) return std::string(*fallback);
  if (!at(key).is_string()) reject(key, "a string");
  return at(key).get<std::string>();
}

DType Fields::dtype(std::string_view key, std::optional<DType> fallback) const {
  if (fallback && !has(key)) return *fallback;
  const std::string name = text(key);
  return with_context(fmt::format("{}: {}", owner_, key), [&] { return parse_dtype(name); });
}

Major Fields::major(std::string_view key) const {
  const std::string name = has(key) ? llvm::StringRef(text(key)).trim().lower() : "row";
  if (name == "row") return Major::row;
  if (name == "column" || name == "col") return Major::column;
  reject(key, "row or column");
}

bool Fields::flag(std::string_view key) const {
  if (!has(key)) return false;
  const std::string word = llvm::StringRef(to_text(at(key))).trim("\" ").lower();
  if (word == "true" || word == "1") return true;
  if (word == "false" || word == "0") return false;
  reject(key, "true or false");
}

size_t Fields::choice(std::string_view key, std::span<const std::string_view> names,
                      std::optional<size_t> fallback) const {
  if (fallback && !has(key)) return *fallback;
  const auto found = std::ranges::find(names, llvm::StringRef(text(key)).trim().lower());
  if (found == names.end()) reject(key, fmt::format("one of {}", fmt::join(names, ", ")));
  return found - names.begin();
}

Coord Fields::coord(std::string_view key) const {
  Json items = at(key);
  if (items.is_string()) {
    const std::string words = text(key);
    items = Json::array();
    for (const auto word : llvm::split(llvm::StringRef(words).trim("[]() "), ',')) {
      items.push_back(word.str());
    }
  }
  const auto integers = integers_of(items.is_array() ? items : Json::array({items}));
  if (!integers || integers->size() > kMaxRank) {
    reject(key, fmt::format("a list of up to {} whole numbers", kMaxRank));
  }
  return Coord(*integers);
}

Json Fields::nested(std::string_view key, const Json& empty) const {
  if (!has(key)) return empty;
  const std::string_view bracket = empty.is_array() ? "[" : "{";
  Json value =
      at(key).is_string() && text(key).starts_with(bracket) ? parse_json(text(key)) : at(key);
  if (value.type() != empty.type()) reject(key, empty.is_array() ? "a list" : "an object");
  return value;
}

Json Fields::list(std::string_view key) const { return nested(key, Json::array()); }

Json Fields::object(std::string_view key) const { return nested(key, Json::object()); }

Json to_json(const Coord& coord) { return std::vector(coord.begin(), coord.end()); }

Json to_json(Range range) {
  if (range.first == range.last) return range.first;
  return fmt::format("{}..{}", range.first, range.last);
}

}  // namespace tilejit
