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

constexpr Format integers(std::string_view name, NumberType element, int group,
                          bool has_zero_points) {
  return {Format::packed_weights, element, kF16, {1, group}, has_zero_points, false, name};
}

constexpr Format floats(std::string_view name, NumberType element, NumberType scale,
                        ScaleBlock block, bool has_global_scale = false) {
  return {Format::packed_weights, element, scale, block, false, has_global_scale, name};
}

constexpr std::array kPackedFormats = {
    integers("int4_g32", kInt4, 32, false),
    integers("int4_g64", kInt4, 64, false),
    integers("int4_g128", kInt4, 128, false),
    integers("int4_channel", kInt4, kWhole, false),
    integers("int4_g32_zp", kInt4, 32, true),
    integers("int4_g64_zp", kInt4, 64, true),
    integers("int4_g128_zp", kInt4, 128, true),
    integers("int4_channel_zp", kInt4, kWhole, true),
    integers("int8_g32", kInt8, 32, false),
    integers("int8_g64", kInt8, 64, false),
    integers("int8_g128", kInt8, 128, false),
    integers("int8_channel", kInt8, kWhole, false),
    integers("int8_g32_zp", kInt8, 32, true),
    integers("int8_g64_zp", kInt8, 64, true),
    integers("int8_g128_zp", kInt8, 128, true),
    integers("int8_channel_zp", kInt8, kWhole, true),
    floats("mxfp4", kE2m1, kE8m0, {1, 32}),
    floats("nvfp4", kE2m1, kE4m3, {1, 16}, /*has_global_scale=*/true),
    floats("e4m3_tensor", kE4m3, kF32, {kWhole, kWhole}),
    floats("e4m3_channel", kE4m3, kF32, {1, kWhole}),
    floats("e4m3_block", kE4m3, kF32, {128, 128}),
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

std::span<const Format> packed_formats() { return kPackedFormats; }

const Format& packed_format(std::string_view key, std::string_view name) {
  const auto* found = std::ranges::find(kPackedFormats, name, &Format::name);
  if (found != kPackedFormats.end()) return *found;
  std::vector<std::string_view> names(kPackedFormats.size());
  std::ranges::transform(kPackedFormats, names.begin(), &Format::name);
  refuse("{} is {}, but must be one of {}", key, quote(name), fmt::join(names, ", "));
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
