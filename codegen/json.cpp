#include "codegen/json.hpp"

#include <set>
#include <vector>

#include <nlohmann/json.hpp>

#include "codegen/refuse.hpp"

namespace tilejit {
namespace {

constexpr size_t kMaxJsonBytes = 16 << 20;
constexpr size_t kMaxJsonDepth = 32;
constexpr size_t kMaxJsonKeys = 1024;

/// A first pass that builds nothing, so that no input can make the second one slow or deep.
class JsonChecker : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(size_t /*size*/) override { return enter(); }
  bool start_array(size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) refuse("JSON: key {} is given twice", quote(name));
    if (keys_.back().size() > kMaxJsonKeys)
      refuse("JSON: an object has over {} keys", kMaxJsonKeys);
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view message = error.what();
    refuse("JSON: {:.300}", message.substr(message.find("] ") + 2));
  }

 private:
  bool enter() {
    if (keys_.size() == kMaxJsonDepth) refuse("JSON: it nests over {} deep", kMaxJsonDepth);
    keys_.emplace_back();
    return true;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;
};

}  // namespace

Json parse_json(std::string_view text) {
  if (text.size() > kMaxJsonBytes) {
    refuse("JSON: {} bytes is over the limit of {} MiB", text.size(), kMaxJsonBytes >> 20);
  }
  JsonChecker checker;
  Json::sax_parse(text, &checker);
  return Json::parse(text);
}

std::string to_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tilejit
