#pragma once

// The config of a Llama, Mistral, Qwen2 or Qwen3 checkpoint, and its linear layers as GEMMs. Their
// weights may have 16 bits, or 4 from GPTQ, AWQ or compressed-tensors.

#include <cmath>
#include <numbers>

#include "examples/safetensors.hpp"

using nlohmann::json;
using tilejit::Checkpoint;
using tilejit::DType;

struct Config {
  explicit Config(const json& keys)
      : family(keys.at("model_type")),
        hidden(keys.at("hidden_size")),
        inner(keys.at("intermediate_size")),
        blocks(keys.at("num_hidden_layers")),
        vocabulary(keys.at("vocab_size")),
        heads(keys.at("num_attention_heads")),
        kv_heads(get(keys, "num_key_value_heads", heads)),
        head_size(get(keys, "head_dim", hidden / heads)),
        window(family == "mistral" ? get<int64_t>(keys, "sliding_window", 0) : 0),
        epsilon(keys.at("rms_norm_eps")),
        is_tied(get(keys, "tie_word_embeddings", false)),
        dtype(get(keys, "dtype", get(keys, "torch_dtype", json())) == "float16" ? DType::f16
                                                                                : DType::bf16),
        rope(get(keys, "rope_parameters", get(keys, "rope_scaling", json::object()))),
        quantisation(get(keys, "quantization_config", json::object())) {
    if (family != "llama" && family != "mistral" && family != "qwen2" && family != "qwen3")
      throw std::runtime_error("the model_type must be llama, mistral, qwen2 or qwen3");
    for (const char* key : {"attention_bias", "mlp_bias", "use_sliding_window"}) {
      if (get(keys, key, false)) throw std::runtime_error(std::string(key) + " is not supported");
    }
    if (keys.at("hidden_act") != "silu") throw std::runtime_error("hidden_act must be silu");
    rope.emplace("rope_theta", get(keys, "rope_theta", 1e4));
  }

  /// A key that is null counts as missing.
  template <class T>
  static T get(const json& keys, const char* key, T usual) {
    return keys.contains(key) && !keys[key].is_null() ? keys[key].get<T>() : usual;
  }

  /// The radians by which one position turns a pair of columns.
  double frequency(int64_t pair) const {
    const double plain =
        std::pow(double(rope["rope_theta"]), -2 * double(pair) / double(head_size));
    const std::string type = rope.value("rope_type", rope.value("type", "default"));
    if (type == "default") return plain;
    if (type != "llama3") throw std::runtime_error("the rope_type must be default or llama3");
    const double turns =
        plain * double(rope.at("original_max_position_embeddings")) / (2 * std::numbers::pi);
    const double low = rope.at("low_freq_factor");
    const double high = rope.at("high_freq_factor");
    return std::lerp(plain / double(rope.at("factor")), plain,
                     std::clamp((turns - low) / (high - low), 0.0, 1.0));
  }

  std::string family;
  int64_t hidden, inner, blocks, vocabulary, heads, kv_heads, head_size, window;
  double epsilon;
  bool is_tied;
  DType dtype;
  json rope;
  json quantisation;
};

/// How a checkpoint stores 4-bit weights. docs/weights.md has the shapes of their tensors.
struct Int4 {
  explicit Int4(const json& keys) {
    json weights = keys;
    const std::string method = keys.at("quant_method");
    if (method == "compressed-tensors" && keys.at("config_groups").size() == 1) {
      weights = keys.at("config_groups").front().at("weights");
      weights["bits"] = weights.at("type") == "int" ? weights.at("num_bits") : json();
      weights["desc_act"] = weights["actorder"] == "group";
      has_zero_points = !weights.at("symmetric");
      names = {".weight_packed", ".weight_scale", ".weight_zero_point"};
    } else if (method == "awq") {
      checkpoint = Checkpoint::awq;
    } else if (method == "gptq") {
      const bool is_v2 = keys.value("checkpoint_format", "gptq") == "gptq_v2";
      checkpoint = is_v2 ? Checkpoint::gptq_v2 : Checkpoint::gptq;
      has_zero_points = !keys.value("sym", true);
    } else {
      throw std::runtime_error(
          "the quantisation must be GPTQ, AWQ or one compressed-tensors group");
    }
    group = Config::get<int64_t>(weights, "group_size", -1);
    if (weights["bits"] != 4 || weights["desc_act"] == true || group <= 0)
      throw std::runtime_error("the weights must be 4-bit integers in groups, with no act-order");
  }

  std::string format() const {
    return "int4_g" + std::to_string(group) + (has_zero_points ? "_zp" : "");
  }

  Checkpoint checkpoint = Checkpoint::compressed_tensors;
  std::array<std::string, 3> names = {".qweight", ".scales", ".qzeros"};
  bool has_zero_points = true;
  int64_t group;
};

/// One GEMM and its weights.
struct Linear {
  tilejit::Plan<tilejit::GemmArgs> plan;
  Array weights;
  Array up{};
  Array bias{};
};

/// The modules of a checkpoint whose rows make one matrix: each one's name and N.
using Parts = std::vector<std::pair<std::string, int64_t>>;

class Loader {
 public:
  Loader(const tilejit::Runtime& runtime, const Config& config, const Safetensors& files)
      : runtime_(runtime), config_(config), files_(files) {}

  Linear linear(const Parts& parts, int64_t k, bool has_bias = false) const {
    tilejit::Gemm problem = {.k = k, .dtype = config_.dtype};
    const Array weights = matrix(parts, problem);
    if (!has_bias) return {runtime_.plan(problem), weights};
    problem.epilogue = "acc + bias";
    problem.operands = {{"bias", tilejit::EpilogueOperand::Kind::row}};
    return {runtime_.plan(problem), weights, {}, joined(parts, ".bias", config_.dtype, {-1})};
  }

  Linear gated(const std::string& mlp) const {
    tilejit::Gemm problem = {.k = config_.hidden, .dtype = config_.dtype};
    problem.epilogue = "silu(gate) * up";
    const Array gate = matrix({{mlp + "gate_proj", config_.inner}}, problem);
    const Array up = matrix({{mlp + "up_proj", config_.inner}}, problem);
    return {runtime_.plan(problem), gate, up};
  }

  Linear head(const Array& embeddings) const {
    tilejit::Gemm problem = {config_.vocabulary, config_.hidden, config_.dtype, DType::f32};
    const Array weights = config_.is_tied ? embeddings : matrix({{"lm_head", problem.n}}, problem);
    return {runtime_.plan(problem), weights};
  }

 private:
  /// Concatenates one tensor of each part. In `shape`, −r stands for the part's N over r.
  Array joined(const Parts& parts, const std::string& suffix, DType dtype,
               std::vector<int64_t> shape) const {
    const int axis = shape[0] < 0 ? 0 : 1;
    const int64_t rows_in_element = -std::exchange(shape[axis], 0);
    for (const auto& [name, n] : parts) shape[axis] += n / rows_in_element;
    Array all(dtype, tilejit::Coord(shape));
    int64_t first = 0;
    for (const auto& [name, n] : parts) {
      files_.read(name + suffix, slice(all, axis, first, n / rows_in_element));
      first += n / rows_in_element;
    }
    return all;
  }

  /// It also fills in the problem's N and format.
  Array matrix(const Parts& parts, tilejit::Gemm& problem) const {
    const int64_t k = problem.k;
    problem.n = 0;
    for (const auto& [name, n] : parts) problem.n += n;
    const std::string& first = parts[0].first;
    if (config_.quantisation.empty() || files_.has(first + ".weight") ||
        (files_.is_random() && first == "lm_head"))
      return joined(parts, ".weight", config_.dtype, {-1, k});

    const Int4 stored(config_.quantisation);
    const auto tensor = [&](int role, DType dtype, int64_t along_n, int64_t along_k) {
      const bool is_n_first = stored.checkpoint == Checkpoint::compressed_tensors;
      return joined(parts, stored.names.at(role), dtype,
                    is_n_first ? std::vector{along_n, along_k} : std::vector{along_k, along_n});
    };
    const Array codes = stored.checkpoint == Checkpoint::awq ? tensor(0, DType::i32, -8, k)
                                                             : tensor(0, DType::i32, -1, k / 8);
    const Array scales = tensor(1, DType::f32, -1, k / stored.group);
    const Array zeros =
        stored.has_zero_points ? tensor(2, DType::i32, -8, k / stored.group) : Array();
    problem.b_format = stored.format();
    Array packed(DType::u8, {tilejit::packed_bytes(problem.b_format, config_.dtype, problem.n, k)});
    runtime_.plan(tilejit::Pack{problem.n, k, problem.b_format, config_.dtype, stored.checkpoint})
        .run({.codes = codes, .scales = scales, .out = packed, .zero_points = zeros});
    return packed;
  }

  const tilejit::Runtime& runtime_;
  const Config& config_;
  const Safetensors& files_;
};
