#include "codegen/fields.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/ranges.h>
#include <llvm/ADT/StringRef.h>
#include <nlohmann/json.hpp>

#include "codegen/refuse.hpp"

namespace tilejit {
namespace {

std::optional<int64_t> parse_integer(llvm::StringRef text) {
  int64_t value = 0;
  if (text.trim().getAsInteger(10, value)) return std::nullopt;
  return value;
}

std::optional<int64_t> integer_of(const Json& value) {
  if (value.is_string()) return parse_integer(value.get_ref<const std::string&>());
  if (value.is_number_integer()) return parse_integer(value.dump());
  // Scripts that divide write 4096.0.
  constexpr double kLargestExact = 0x1p53;
  if (value.is_number_float()) {
    const auto number = value.get<double>();
    if (std::abs(number) <= kLargestExact && number == std::trunc(number)) return int64_t(number);
  }
  return std::nullopt;
}

std::string suggestion(llvm::StringRef key, std::initializer_list<std::string_view> known) {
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

Fields::Fields(const Json& object, std::string_view owner,
               std::initializer_list<std::string_view> known)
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

std::string Fields::text(std::string_view key) const {
  if (!at(key).is_string()) reject(key, "a string");
  return at(key).get<std::string>();
}

DType Fields::dtype(std::string_view key) const {
  const std::string name = text(key);
  try {
    return parse_dtype(name);
  } catch (const Error& error) {
    refuse("{}: {}: {}", owner_, key, error.what());
  }
}

Major Fields::major(std::string_view key) const {
  const std::string name = has(key) ? llvm::StringRef(text(key)).trim().lower() : "row";
  if (name == "row") return Major::row;
  if (name == "column" || name == "col") return Major::column;
  reject(key, "row or column");
}

Json to_json(Range range) {
  if (range.first == range.last) return range.first;
  return fmt::format("{}..{}", range.first, range.last);
}

}  // namespace tilejit
