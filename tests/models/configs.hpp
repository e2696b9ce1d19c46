#pragma once

// The configs of published models, and ways to change them.

#include <map>
#include <string>
#include <vector>

#include <fmt/ranges.h>

#include "models/layers.hpp"
#include "models/problems.hpp"

namespace tilejit::model {

using Lines = std::vector<std::string>;

/// Keys and the JSON of their values. An empty value leaves its key out.
using Keys = std::map<std::string, std::string>;

inline Keys with(const Keys& base, Keys changes) {
  changes.insert(base.begin(), base.end());
  return changes;
}

inline std::string text_of(const Keys& keys) {
  Lines members;
  for (const auto& [key, value] : keys) {
    if (!value.empty()) members.push_back(fmt::format("{:?}: {}", key, value));
  }
  return fmt::format("{{{}}}", fmt::join(members, ",\n"));
}

inline Keys sized(std::string_view architecture, int hidden, int heads, int kv_heads,
                  int intermediate, int vocabulary) {
  return {{"architectures", fmt::format("[{:?}]", architecture)},
          {"torch_dtype", R"("bfloat16")"},
          {"hidden_size", std::to_string(hidden)},
          {"num_attention_heads", std::to_string(heads)},
          {"num_key_value_heads", std::to_string(kv_heads)},
          {"intermediate_size", std::to_string(intermediate)},
          {"vocab_size", std::to_string(vocabulary)}};
}

inline Keys llama(const Keys& changes = {}) {
  return with(sized("LlamaForCausalLM", 4096, 32, 8, 14336, 128256), changes);
}

inline Keys qwen3(const Keys& changes = {}) {
  return with(with(sized("Qwen3ForCausalLM", 5120, 64, 8, 25600, 151936), {{"head_dim", "128"}}),
              changes);
}

inline Keys qwen3_moe(const Keys& changes = {}) {
  const Keys more = {{"head_dim", "128"},          {"num_hidden_layers", "48"},
                     {"num_experts", "128"},       {"num_experts_per_tok", "8"},
                     {"decoder_sparse_step", "1"}, {"moe_intermediate_size", "768"}};
  return with(with(sized("Qwen3MoeForCausalLM", 2048, 32, 4, 6144, 151936), more), changes);
}

inline constexpr const char* kBlockFp8 =
    R"({"quant_method": "fp8", "fmt": "e4m3", "weight_block_size": [128, 128]})";

inline Keys deepseek(const Keys& changes = {}) {
  const Keys more = {{"q_lora_rank", "1536"},
                     {"kv_lora_rank", "512"},
                     {"qk_nope_head_dim", "128"},
                     {"qk_rope_head_dim", "64"},
                     {"v_head_dim", "128"},
                     {"num_hidden_layers", "61"},
                     {"first_k_dense_replace", "3"},
                     {"n_routed_experts", "256"},
                     {"n_shared_experts", "1"},
                     {"num_experts_per_tok", "8"},
                     {"moe_intermediate_size", "2048"}};
  return with(with(sized("DeepseekV3ForCausalLM", 7168, 128, 128, 18432, 129280), more), changes);
}

inline Keys quantised(const std::string& json) { return llama({{"quantization_config", json}}); }

inline Keys compressed(
    std::string_view weights,
    std::string_view activations = R"({"type": "float", "num_bits": 8, "strategy": "token"})") {
  return quantised(fmt::format(
      R"({{"quant_method": "compressed-tensors", "ignore": ["lm_head", "re:.*mlp.gate$"],)"
      R"("config_groups": {{"group_0": {{"targets": ["Linear"], "weights": {{{}}},)"
      R"("input_activations": {}}}}}}})",
      weights, activations));
}

inline Model model_of(const Keys& keys, int tp = 1) { return read_model(text_of(keys), {tp}); }

/// "NAME NxK", and then whatever else is set.
inline Lines layers(const Keys& keys, int tp = 1) {
  const Lines activations = {" silu", " gelu", " gelu_tanh", " relu", " clamped", " relu2"};
  const Lines formats = {" tensor", " channel", " block"};
  Lines lines;
  for (const auto& [name, n, k, has_bias, activation, routing, format, next, rows, is_extra] :
       model_of(keys, tp).layers) {
    const Format* weights = format.weights;
    const std::string stored = weights == nullptr ? ""
                               : format.is_packed()
                                   ? fmt::format(" {}", weights->name)
                                   : formats.at(static_cast<size_t>(weights->scaling()));
    lines.push_back(fmt::format(
        "{} {}x{}{}{}{}{}", name, n, k, has_bias ? " bias" : "",
        activation ? activations.at(activation->kind) : "",
        routing ? fmt::format(" {}/{}", routing->top_k, routing->experts) : "", stored));
  }
  return lines;
}

/// Each problem's JSON, without its quotes and braces.
inline Lines lines_of(const std::vector<Problem>& all) {
  Lines lines;
  for (const Problem& problem : all) {
    std::erase_if(lines.emplace_back(problem.json()),
                  [](char c) { return c == '"' || c == '{' || c == '}'; });
  }
  return lines;
}

inline Lines problems(const Model& model) { return lines_of(manifest_of(model, 300).problems); }

inline Lines problems(const Keys& keys, int tp = 1) { return problems(model_of(keys, tp)); }

inline std::string entry(int n, int k, std::string_view rest, int rows = 300) {
  return fmt::format("op:gemm,m:1..{},n:{},k:{},dtype:{}", rows, n, k, rest);
}

inline auto reading(const Keys& keys, int tp = 1) {
  return [=] { model_of(keys, tp); };
}

/// Block FP8 with one more key in its `quantization_config`.
inline Keys block_fp8(const Keys& model, std::string_view key, std::string_view value) {
  const Keys config = {{"quant_method", R"("fp8")"},
                       {"weight_block_size", "[128, 128]"},
                       {std::string(key), std::string(value)}};
  return with(model, {{"quantization_config", text_of(config)}});
}

}  // namespace tilejit::model
