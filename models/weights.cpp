#include "models/weights.hpp"

#include "codegen/base/refuse.hpp"

namespace tilejit::model {
namespace {

const Format* packed_weights(NumberType element, ScaleBlock block, bool has_zero_points) {
  for (const Format& format : packed_formats()) {
    if (format.element == element && format.block == block &&
        format.has_zero_points == has_zero_points)
      return &format;
  }
  refuse("quantization_config: no format of packed weights has {} with such scales", element.name);
}

}  // namespace

const Format* fp8_weights(Scaling scaling) {
  return &format_of(Format::weights, DType::e4m3, scaling);
}

const Format* fp8_block_weights(const Config& config, std::string_view key) {
  const Format* format = fp8_weights(Scaling::block);
  const auto [rows, columns] = format->block;
  if (config.integers(key) != std::vector<int64_t>{rows, columns})
    config.reject(key, fmt::format("[{}, {}]", rows, columns));
  return format;
}

const Format* packed_like(const Format* weights) {
  return packed_weights(weights->element, weights->block, weights->has_zero_points);
}

NumberType integers_in(const Config& config, std::string_view key) {
  return config.one_of(key, {kInt4.bits, kInt8.bits}) == kInt4.bits ? kInt4 : kInt8;
}

int group_size_in(const Config& config) {
  const int group = config.one_of("group_size", {32, 64, 128, -1});
  return group < 0 ? ScaleBlock::kWhole : group;
}

const Format* integer_weights(NumberType element, int group, bool has_zero_points) {
  return packed_weights(element, {1, group}, has_zero_points);
}

const Format* mxfp4_weights() { return &packed_format("format", "mxfp4"); }
const Format* nvfp4_weights() { return &packed_format("format", "nvfp4"); }

}  // namespace tilejit::model
