#include "bench/fit/constants_file.hpp"

#include <llvm/ADT/StringExtras.h>

#include "codegen/base/refuse.hpp"

namespace tilejit::fit {
namespace {

/// The text of each value, as a part of `header`.
std::vector<llvm::StringRef> values_in(std::string_view header) {
  std::vector<llvm::StringRef> values;
  for (const llvm::StringRef line : llvm::split({header.data(), header.size()}, '\n')) {
    if (line.ltrim().take_front(7) == "double ")
      values.push_back(line.split('=').second.split(';').first.trim());
  }
  return values;
}

}  // namespace

std::vector<double> constants_in(std::string_view header) {
  std::vector<double> constants;
  for (const llvm::StringRef text : values_in(header)) {
    if (text.getAsDouble(constants.emplace_back()) || constants.back() <= 0)
      refuse("a constant is {}, but must be a number above 0", quote(text.str()));
  }
  if (constants.empty()) refuse("there is no line of the form `double NAME = VALUE;`");
  return constants;
}

std::string with_constants(std::string_view header, std::span<const double> values) {
  std::string text;
  const char* copied = header.begin();
  size_t next = 0;
  for (const llvm::StringRef old : values_in(header)) {
    text.append(copied, old.begin()).append(fmt::format("{:.5g}", values[next++]));
    copied = old.end();
  }
  return text.append(copied, header.end());
}

}  // namespace tilejit::fit
