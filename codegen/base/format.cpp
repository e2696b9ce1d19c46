#include "codegen/base/format.hpp"

#include <algorithm>
#include <vector>

#include <fmt/ranges.h>

#include "codegen/base/refuse.hpp"

namespace tilejit {
namespace {

constexpr int kInputs = Format::activations | Format::weights;
constexpr int kWhole = ScaleBlock::kWhole;

constexpr std::array kFormats = {
    Format{kInputs | Format::output, kBf16},
    Format{kInputs | Format::output, kF16},
    Format{Format::output, kF32},
    Format{kInputs, kE4m3, kF32, {kWhole, kWhole}},
    Format{kInputs, kE5m2, kF32, {kWhole, kWhole}},
    Format{kInputs, kE4m3, kF32, {1, kWhole}},
    Format{Format::activations | Format::output, kE4m3, kF32, {1, 128}},
    Format{Format::weights, kE4m3, kF32, {128, 128}},
};

bool serves(const Format& format, Format::Use use, std::optional<Scaling> scaling) {
  return (format.uses & use) != 0 && (!scaling || format.scaling() == scaling);
}

}  // namespace

const Format* find_format(Format::Use use, DType dtype, std::optional<Scaling> scaling) {
  const auto* found = std::ranges::find_if(kFormats, [&](const Format& format) {
    return format.dtype() == dtype && serves(format, use, scaling);
  });
  return found == kFormats.end() ? nullptr : found;
}

const Format& format_of(Format::Use use, DType dtype, std::optional<Scaling> scaling) {
  const Format* format = find_format(use, dtype, scaling);
  if (format == nullptr) refuse("{} is not {}", name_of(dtype), dtypes_for(use, scaling));
  return *format;
}

std::string dtypes_for(Format::Use use, std::optional<Scaling> scaling) {
  std::vector<std::string_view> names;
  for (const Format& format : kFormats) {
    if (serves(format, use, scaling) && std::ranges::count(names, format.element.name) == 0)
      names.push_back(format.element.name);
  }
  if (names.size() < 2) return fmt::to_string(fmt::join(names, ""));
  return fmt::format("{} or {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

}  // namespace tilejit
