#include "verify/report.hpp"

#include <algorithm>
#include <cstdio>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "codegen/base/printable.hpp"

namespace tilejit::verify {
namespace {

std::string cell(const Json& value) {
  return value.is_string() ? printable(value.get<std::string>()) : to_text(value);
}

void print_table(const Json& rows, int indent) {
  std::vector<std::string> lines(rows.size() + 1, std::string(indent, ' '));
  Json columns = Json::object();
  for (const Json& row : rows) columns.update(row);
  for (const auto& column : columns.items()) {
    std::vector<std::string> cells = {column.key()};
    for (const Json& row : rows) cells.push_back(cell(row.value(column.key(), Json("-"))));
    const size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (size_t i = 0; i < cells.size(); ++i) lines[i] += fmt::format("{:<{}}  ", cells[i], width);
  }
  for (const std::string& line : lines) {
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_object(const Json& object, int indent) {
  size_t width = 0;
  for (const auto& item : object.items()) width = std::max(width, item.key().size());
  for (const auto& item : object.items()) {
    const Json& value = item.value();
    const bool is_table = value.is_array() && !value.empty() && value.front().is_object();
    if (!is_table && !value.is_object()) {
      fmt::print("{:{}}{:<{}}  {}\n", "", indent, item.key(), width, cell(value));
      continue;
    }
    fmt::print("{:{}}{}\n", "", indent, item.key());
    (is_table ? print_table : print_object)(value, indent + 2);
  }
}

}  // namespace

void print_report(const Json& report, bool as_json) {
  if (as_json) {
    fmt::print("{}\n", to_text(report));
  } else {
    print_object(report, 0);
  }
  static_cast<void>(std::fflush(stdout));
}

double rounded(double value) { return std::stod(fmt::format("{:.4g}", value)); }

}  // namespace tilejit::verify
