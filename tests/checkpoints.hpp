#pragma once

// Layers as checkpoints store them, with the weights that they stand for. Some come from the
// libraries that write such checkpoints. The random ones share no code with the packer or the
// decoder.

#include <cmath>
#include <map>
#include <random>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "codegen/base/arithmetic.hpp"
#include "codegen/ops/pack/op.hpp"
#include "tests/vectors.hpp"

namespace tilejit {

struct HostTensor {
  HostTensor() = default;
  HostTensor(DType type, const Coord& extents)
      : dtype(type), shape(extents), bytes(extents.product() * size_of(type)) {}

  Tensor view() { return {bytes.data(), dtype, shape}; }

  /// Sets bits that were zero.
  void put(int64_t element, uint32_t value, int shift = 0) {
    for (int i = 0; i < size_of(dtype); ++i)
      bytes.at(element * size_of(dtype) + i) |= value << shift >> 8 * i;
  }

  DType dtype = DType::u8;
  Coord shape;
  std::vector<uint8_t> bytes;
};

struct StoredLayer {
  Pack problem;
  std::map<std::string, HostTensor> tensors{};
  std::vector<double> weights{};  ///< [N, K]
};

/// A finite number with these fields.
inline double float_value(uint32_t bits, int exponent_bits, int mantissa_bits) {
  const int exponent = static_cast<int>(bits >> mantissa_bits) & ((1 << exponent_bits) - 1);
  const uint32_t mantissa =
      (bits & ((1 << mantissa_bits) - 1)) + (exponent > 0 ? 1 << mantissa_bits : 0);
  const double size =
      std::ldexp(mantissa, std::max(exponent, 1) + 1 - (1 << (exponent_bits - 1)) - mantissa_bits);
  return (bits >> (exponent_bits + mantissa_bits) & 1) != 0 ? -size : size;
}

inline std::vector<double> values_of(const HostTensor& halves) {
  std::vector<double> values(halves.bytes.size() / 2);
  for (size_t i = 0; i < values.size(); ++i) {
    const uint32_t bits = halves.bytes[2 * i] | halves.bytes[2 * i + 1] << 8;
    values[i] = halves.dtype == DType::f16 ? float_value(bits, 5, 10) : float_value(bits, 8, 7);
  }
  return values;
}

inline double rounded_to(DType dtype, double value) {
  if (value == 0) return 0;
  const int last = dtype == DType::f16 ? std::max(std::ilogb(value), -14) - 10
                                       : std::max(std::ilogb(value), -126) - 7;
  return std::ldexp(std::nearbyint(std::ldexp(value, -last)), last);
}

/// Those of tests/data/low_bit_vectors.jsonl that are not in act-order.
inline std::vector<StoredLayer> published_layers() {
  using enum Checkpoint;
  const std::vector<std::pair<Checkpoint, std::string>> rows = {
      {gptq, "int4_g128"},
      {gptq, "int4_g32_zp"},
      {},
      {gptq_v2, "int4_g64_zp"},
      {gptq, "int8_channel_zp"},
      {gptq_v2, "int8_g64_zp"},
      {awq, "int4_g128_zp"},
      {awq, "int4_g32_zp"},
      {compressed_tensors, "int4_g32"},
      {compressed_tensors, "int4_g64_zp"},
      {},
      {compressed_tensors, "int8_channel_zp"},
      {gpt_oss, "mxfp4"},
      {compressed_tensors, "mxfp4"},
      {modelopt, "nvfp4"},
      {compressed_tensors, "nvfp4"},
      {compressed_tensors, "e4m3_channel"},
      {modelopt, "int8_channel"},
      {fp8, "e4m3_block"}};
  const std::map<std::string, std::string> operands = {{"qweight", "codes"},
                                                       {"weight_packed", "codes"},
                                                       {"weight", "codes"},
                                                       {"down_proj_blocks", "codes"},
                                                       {"scales", "scales"},
                                                       {"weight_scale", "scales"},
                                                       {"weight_scale_inv", "scales"},
                                                       {"down_proj_scales", "scales"},
                                                       {"qzeros", "zero_points"},
                                                       {"weight_zero_point", "zero_points"},
                                                       {"weight_scale_2", "global_scales"},
                                                       {"weight_global_scale", "global_scales"}};
  const auto tensor_in = [](const Json& stored, size_t skipped) {
    const std::string dtype = stored["dtype"];
    const std::vector<int64_t> shape = stored["shape"];
    HostTensor tensor(dtype == "F8_E4M3"   ? DType::e4m3
                      : dtype == "F8_E8M0" ? DType::u8
                                           : parse_dtype(dtype),
                      Coord(std::span(shape).subspan(skipped)));
    const std::string bytes = llvm::fromHex(stored["hex"].get<std::string>());
    tensor.bytes.assign(bytes.begin(), bytes.end());
    return tensor;
  };
  std::vector<StoredLayer> layers;
  const std::vector<Json> vectors = read_vectors("low_bit_vectors.jsonl");
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto& [checkpoint, format] = rows[i];
    const Json& row = vectors.at(i);
    if (format.empty()) continue;
    const HostTensor weights = tensor_in(row["weights"], 0);
    StoredLayer& layer =
        layers.emplace_back(Pack{row["n"], row["k"], format, weights.dtype, checkpoint});
    layer.weights = values_of(weights);
    for (const auto& item : row["tensors"].items()) {
      if (operands.contains(item.key()))
        layer.tensors[operands.at(item.key())] =
            tensor_in(item.value(), checkpoint == gpt_oss ? 1 : 0);
    }
    if (!format.ends_with("_zp")) layer.tensors.erase("zero_points");
  }
  return layers;
}

/// Makes a layer in compressed-tensors' convention.
class RandomLayer {
 public:
  RandomLayer(const Pack& problem, unsigned seed)
      : format_(packed_format("format", problem.format)), random_(seed), layer_{problem} {
    const int64_t n = problem.n;
    const int64_t k = problem.k;
    const Coord parts = problem.parts.value_or(Coord{n});
    for (int part = 0; part < parts.rank(); ++part)
      part_of_.insert(part_of_.end(), parts[part], part);
    const int64_t width = format_.has_block_scales() ? format_.block.columns : k;
    const int64_t groups = ceil_div(k, width);
    const int height = format_.block.rows;
    const std::vector<float> scales =
        add_scales(height > 0 ? ceil_div(n, height) : parts.rank(), groups);
    const std::vector<float> zeros = add_zero_points(groups);
    const std::vector<float> divisors = add_global_scales(parts.rank());
    const std::vector<float> codes = add_codes();
    for (int64_t i = 0; i < n * k; ++i) {
      const int64_t row = i / k;
      const int64_t group = i % k / width;
      const float scale = scales[(height > 0 ? row / height : part_of_[row]) * groups + group] /
                          divisors[part_of_[row]];
      layer_.weights.push_back(
          rounded_to(problem.dtype, (codes[i] - zeros[row * groups + group]) * scale));
    }
  }

  const StoredLayer& layer() const { return layer_; }

 private:
  uint32_t draw(uint32_t least, uint32_t most) { return least + random_() % (most - least + 1); }

  std::vector<float> add_codes() {
    const int64_t k = layer_.problem.k;
    const auto [name, bits, exponent_bits, storage] = format_.element;
    const DType dtype = exponent_bits == 0 ? DType::i32 : storage;
    const int each = 8 * size_of(dtype) / bits;
    HostTensor& tensor = layer_.tensors["codes"] = {dtype, {layer_.problem.n, ceil_div(k, each)}};
    std::vector<float> values;
    for (int64_t i = 0; i < layer_.problem.n * k; ++i) {
      uint32_t code = draw(0, (1 << bits) - 1);
      if (dtype == DType::e4m3 && code % 128 == 127) --code;
      tensor.put(i / k * ceil_div(k, each) + i % k / each, code, int(i % k % each) * bits);
      values.push_back(float(
          exponent_bits == 0 ? code : float_value(code, exponent_bits, bits - 1 - exponent_bits)));
    }
    return values;
  }

  /// Its bits and its value. Most can be subnormal or negative, and none makes a weight overflow.
  std::pair<uint32_t, double> draw_scale(DType dtype) {
    const bool is_f16 = layer_.problem.dtype == DType::f16;
    if (dtype == DType::u8) {
      const uint32_t power = is_f16 ? draw(103, 139) : draw(0, 251);
      return {power, std::ldexp(1, int(power) - 127)};
    }
    const auto with_sign = [&](uint32_t magnitude, int exponent_bits, int mantissa_bits) {
      const uint32_t bits = magnitude | draw(0, 1) << (exponent_bits + mantissa_bits);
      return std::pair{bits, float_value(bits, exponent_bits, mantissa_bits)};
    };
    if (dtype == DType::e4m3) return with_sign(draw(0, 126), 4, 3);
    if (dtype == DType::f32) return with_sign(draw(100 << 23, 130 << 23), 8, 23);
    return is_f16 ? with_sign(draw(0, 0x5000), 5, 10) : with_sign(draw(0, 0x7000), 8, 7);
  }

  std::vector<float> add_scales(int64_t rows, int64_t groups) {
    const DType dtype =
        format_.scale == kF16 ? layer_.problem.dtype : format_.scale.value_or(kF32).storage;
    HostTensor& tensor = layer_.tensors["scales"] = {dtype, {rows, groups}};
    std::vector<float> values;
    for (int64_t i = 0; i < rows * groups; ++i) {
      const auto [bits, value] = draw_scale(dtype);
      tensor.put(i, bits);
      values.push_back(float(value));
    }
    return values;
  }

  std::vector<float> add_zero_points(int64_t groups) {
    const int bits = format_.element.bits;
    const int64_t n = layer_.problem.n;
    std::vector<float> values(n * groups,
                              format_.element.exponent_bits == 0 ? float(1 << (bits - 1)) : 0);
    if (!format_.has_zero_points) return values;
    const int each = 32 / bits;
    HostTensor& tensor = layer_.tensors["zero_points"] = {DType::i32, {ceil_div(n, each), groups}};
    for (int64_t i = 0; i < n * groups; ++i) {
      const uint32_t zero = draw(0, (1 << bits) - 1);
      tensor.put(i / groups / each * groups + i % groups, zero, int(i / groups % each) * bits);
      values[i] = float(zero);
    }
    return values;
  }

  std::vector<float> add_global_scales(int parts) {
    std::vector<float> values(parts, 1);
    if (!format_.has_global_scale) return values;
    HostTensor& tensor = layer_.tensors["global_scales"] = {DType::f32, {parts}};
    for (int i = 0; i < parts; ++i) {
      const uint32_t bits = draw(127 << 23, 140 << 23);
      tensor.put(i, bits);
      values[i] = float(float_value(bits, 8, 23));
    }
    return values;
  }

  const Format& format_;
  std::mt19937 random_;
  StoredLayer layer_;
  std::vector<int> part_of_;
};

/// Each format with each dtype, in sizes that fill no panel or block.
inline std::vector<StoredLayer> random_layers() {
  std::vector<StoredLayer> layers;
  std::mt19937 random(1);
  for (const Format& format : packed_formats()) {
    for (const DType dtype : {DType::bf16, DType::f16}) {
      const bool is_large = format.block.rows > 1;
      const int step =
          format.block.rows == 1 && format.has_block_scales() ? format.block.columns : 1;
      Pack problem = {int64_t(3 + random() % 35) + (is_large ? 128 : 0),
                      round_up(int64_t(1 + random() % (is_large ? 300 : 1400)), step),
                      std::string(format.name), dtype};
      if (format.has_global_scale || format.block.rows == 0) problem.parts = {1, problem.n - 2, 1};
      layers.push_back(RandomLayer(problem, random()).layer());
    }
  }
  return layers;
}

}  // namespace tilejit
