#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "codegen/base/json.hpp"
#include "tilejit/tensor.hpp"

namespace tilejit::model {

/// One object of a Hugging Face config. It reads values as `Fields` does, but ignores unknown keys,
/// and treats a null value as a missing key.
class Config {
 public:
  /// Also takes the bare `Infinity` and `NaN` that Python writes, as strings.
  static Config parse(std::string_view text, std::string name = "config");

  bool has(std::string_view key) const;

  /// Whether the key is there with a null. For some keys that differs from leaving them out.
  bool is_null(std::string_view key) const;

  bool is_text(std::string_view key) const;
  bool is_object(std::string_view key) const;

  /// Whether the value is true or a number above zero. It refuses nothing.
  bool is_positive(std::string_view key) const;

  /// A whole number from `least` to `most`.
  int64_t integer(std::string_view key, int64_t least, int64_t most,
                  std::optional<int64_t> fallback = std::nullopt) const;

  int one_of(std::string_view key, std::initializer_list<int> allowed) const;

  /// A finite number above zero.
  double positive(std::string_view key, double fallback) const;

  /// The numbers above zero in a list, or in a value that is no list. It refuses nothing.
  std::set<double> positives(std::string_view key) const;

  /// In lower case.
  std::string word(std::string_view key,
                   std::optional<std::string_view> fallback = std::nullopt) const;

  DType dtype(std::string_view key) const;
  bool flag(std::string_view key, bool fallback = false) const;

  /// Lists, which are empty by default.
  std::vector<int64_t> integers(std::string_view key) const;
  std::vector<std::string> texts(std::string_view key) const;

  /// The strings of a list of lists, one list after another.
  std::vector<std::string> nested_texts(std::string_view key) const;

  Config object(std::string_view key) const;
  std::vector<std::string> keys() const;

  /// Each key with its value, which must be an object. It takes linear time, however many there
  /// are.
  std::vector<std::pair<std::string, Config>> objects() const;

  [[noreturn]] void reject(std::string_view key, std::string_view rule) const;

 private:
  Config(Json object, std::string name);

  /// An object with this key and no other, for `Fields` to read.
  Json alone(std::string_view key) const;

  std::shared_ptr<const Json> object_;
  std::string name_;
};

}  // namespace tilejit::model
