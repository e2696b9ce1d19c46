#include "models/config.hpp"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>
#include <llvm/ADT/StringRef.h>
#include <nlohmann/json.hpp>

#include "codegen/base/fields.hpp"
#include "codegen/base/refuse.hpp"

namespace tilejit::model {
namespace {

/// Puts quotes round bare `Infinity` and `NaN`, which the JSON parser cannot be told to accept.
std::string quote_non_finite(std::string_view text) {
  constexpr std::array<std::string_view, 3> kWords = {"-Infinity", "Infinity", "NaN"};
  std::string result;
  bool is_in_string = false;
  while (!text.empty()) {
    const auto word = std::ranges::find_if(kWords, [&](auto w) { return text.starts_with(w); });
    size_t length = is_in_string && text.starts_with('\\') ? 2 : 1;
    if (!is_in_string && word != kWords.end()) {
      length = word->size();
      result += quote(*word);
    } else {
      is_in_string = is_in_string != text.starts_with('"');
      result += text.substr(0, length);
    }
    text.remove_prefix(std::min(length, text.size()));
  }
  return result;
}

}  // namespace

Config::Config(Json object, std::string name)
    : object_(std::make_shared<const Json>(std::move(object))), name_(std::move(name)) {}

Config Config::parse(std::string_view text, std::string name) {
  Json root = parse_wide_json(quote_non_finite(text));
  if (!root.is_object()) refuse("{}: expected a JSON object, not {}", name, root.type_name());
  return {std::move(root), std::move(name)};
}

Json Config::alone(std::string_view key) const {
  Json object = Json::object();
  if (has(key)) object[std::string(key)] = object_->at(std::string(key));
  return object;
}

bool Config::has(std::string_view key) const {
  return object_->contains(std::string(key)) && !is_null(key);
}

bool Config::is_null(std::string_view key) const {
  const auto found = object_->find(std::string(key));
  return found != object_->end() && found->is_null();
}

bool Config::is_text(std::string_view key) const {
  return has(key) && object_->at(std::string(key)).is_string();
}

bool Config::is_object(std::string_view key) const {
  return has(key) && object_->at(std::string(key)).is_object();
}

bool Config::is_positive(std::string_view key) const {
  if (!has(key)) return false;
  const Json& value = object_->at(std::string(key));
  return value == true || (value.is_number() && value > 0);
}

void Config::reject(std::string_view key, std::string_view rule) const {
  Fields(alone(key), name_, {key}).reject(key, rule);
}

int64_t Config::integer(std::string_view key, int64_t least, int64_t most,
                        std::optional<int64_t> fallback) const {
  if (fallback && !has(key)) return *fallback;
  const auto value = integer_of(Fields(alone(key), name_, {key}).at(key));
  if (!value || *value < least || *value > most) {
    reject(key, least == most ? fmt::to_string(least)
                              : fmt::format("a whole number from {} to {}", least, most));
  }
  return *value;
}

int Config::one_of(std::string_view key, std::initializer_list<int> allowed) const {
  const auto value = integer_of(Fields(alone(key), name_, {key}).at(key));
  if (!value || std::ranges::count(allowed, *value) == 0)
    reject(key, fmt::format("one of {}", fmt::join(allowed, ", ")));
  return static_cast<int>(*value);
}

double Config::positive(std::string_view key, double fallback) const {
  if (!has(key)) return fallback;
  const Json& value = object_->at(std::string(key));
  if (!value.is_number() || value.get<double>() <= 0) reject(key, "a number above zero");
  return value.get<double>();
}

std::set<double> Config::positives(std::string_view key) const {
  std::set<double> numbers;
  if (!has(key)) return numbers;
  // A value that is no container is a range of itself.
  for (const Json& item : object_->at(std::string(key))) {
    if (item.is_number() && item > 0) numbers.insert(item.get<double>());
  }
  return numbers;
}

std::string Config::word(std::string_view key, std::optional<std::string_view> fallback) const {
  return llvm::StringRef(Fields(alone(key), name_, {key}).text(key, fallback)).trim().lower();
}

DType Config::dtype(std::string_view key) const {
  return Fields(alone(key), name_, {key}).dtype(key);
}

bool Config::flag(std::string_view key, bool fallback) const {
  return has(key) ? Fields(alone(key), name_, {key}).flag(key) : fallback;
}

std::vector<int64_t> Config::integers(std::string_view key) const {
  auto values = integers_of(Fields(alone(key), name_, {key}).list(key));
  if (!values) reject(key, "a list of whole numbers");
  return std::move(*values);
}

std::vector<std::string> Config::texts(std::string_view key) const {
  const Json items = Fields(alone(key), name_, {key}).list(key);
  if (!std::ranges::all_of(items, [](const Json& item) { return item.is_string(); })) {
    reject(key, "a list of strings");
  }
  return items.get<std::vector<std::string>>();
}

std::vector<std::string> Config::nested_texts(std::string_view key) const {
  const Json lists = Fields(alone(key), name_, {key}).list(key);
  std::vector<std::string> texts;
  for (const Json& list : lists) {
    for (const Json& item : list) {
      if (!item.is_string()) reject(key, "a list of lists of strings");
      texts.push_back(item.get<std::string>());
    }
  }
  return texts;
}

Config Config::object(std::string_view key) const {
  if (!is_object(key)) reject(key, "an object");
  return {object_->at(std::string(key)), fmt::format("{}[{}]", name_, quote(key))};
}

std::vector<std::string> Config::keys() const {
  std::vector<std::string> keys;
  for (const auto& item : object_->items()) keys.push_back(item.key());
  return keys;
}

std::vector<std::pair<std::string, Config>> Config::objects() const {
  std::vector<std::pair<std::string, Config>> objects;
  for (const auto& item : object_->items()) {
    if (!item.value().is_object()) reject(item.key(), "an object");
    objects.emplace_back(item.key(),
                         Config(item.value(), fmt::format("{}[{}]", name_, quote(item.key()))));
  }
  return objects;
}

}  // namespace tilejit::model
