#include "codegen/base/json.hpp"

#include <algorithm>
#include <set>
#include <sstream>
#include <vector>

#include <nlohmann/json.hpp>

#include "codegen/base/refuse.hpp"

namespace tilejit {
namespace {

constexpr size_t kMaxJsonBytes = 16 << 20;
constexpr size_t kMaxJsonDepth = 32;
constexpr size_t kMaxJsonKeys = 1024;

/// A first pass that checks the limits on JSON and builds nothing, so that no input can make the
/// real parse slow or deeply recursive.
class JsonChecker : public nlohmann::json_sax<Json> {
 public:
  explicit JsonChecker(size_t most_keys = kMaxJsonKeys) : most_keys_(most_keys) {}

  bool null() override { return start_value(); }
  bool boolean(bool /*value*/) override { return start_value(); }
  bool number_integer(number_integer_t /*value*/) override { return start_value(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return start_value(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override {
    return start_value();
  }
  bool string(string_t& /*value*/) override { return start_value(); }
  bool binary(binary_t& /*value*/) override { return start_value(); }
  bool start_object(size_t /*size*/) override { return enter(); }
  bool start_array(size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) refuse("JSON: key {} is given twice", quote(name));
    if (keys_.back().size() > most_keys_) refuse("JSON: an object has over {} keys", most_keys_);
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view message = error.what();
    refuse("JSON: {:.300}", message.substr(message.find("] ") + 2));
  }

 protected:
  virtual bool start_value() { return true; }

  size_t depth() const { return keys_.size(); }

 private:
  bool enter() {
    start_value();
    if (keys_.size() == kMaxJsonDepth) refuse("JSON: it nests over {} deep", kMaxJsonDepth);
    keys_.emplace_back();
    return true;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  size_t most_keys_;
  std::vector<std::set<std::string>> keys_;
};

/// Finds where a list's items start. The parser reports no positions, but it never reads further
/// ahead than it must, so the position of its stream is used.
class ItemFinder : public JsonChecker {
 public:
  ItemFinder(std::string_view text, std::string_view wanted)
      : text_(text), wanted_(wanted), stream_(std::string(text)) {}

  bool key(string_t& name) override {
    if (depth() == 1) is_inside_ = name == wanted_;
    return true;
  }

  std::vector<int> find() && {
    Json::sax_parse(stream_, this);
    return std::move(lines_);
  }

 protected:
  bool start_value() override {
    if (!is_inside_ || depth() != 2) return true;
    const size_t end =
        stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in) - std::streamoff{1};
    line_ += static_cast<int>(std::ranges::count(text_.substr(counted_, end - counted_), '\n'));
    counted_ = end;
    lines_.push_back(line_);
    return true;
  }

 private:
  std::string_view text_;
  std::string_view wanted_;
  std::istringstream stream_;
  bool is_inside_ = false;
  size_t counted_ = 0;
  int line_ = 1;
  std::vector<int> lines_;
};

void check_json(std::string_view text, size_t most_keys) {
  if (text.size() > kMaxJsonBytes) {
    refuse("JSON: {} bytes is over the limit of {} MiB", text.size(), kMaxJsonBytes >> 20);
  }
  JsonChecker checker(most_keys);
  Json::sax_parse(text, &checker);
}

}  // namespace

std::vector<int> lines_of_items(std::string_view text, std::string_view key) {
  return ItemFinder(text, key).find();
}

Json parse_json(std::string_view text) {
  check_json(text, kMaxJsonKeys);
  return Json::parse(text);
}

Json parse_wide_json(std::string_view text) {
  check_json(text, SIZE_MAX);
  return nlohmann::json::parse(text);
}

std::string to_text(const Json& value) {
  return printable(value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace tilejit
