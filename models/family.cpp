#include "models/family.hpp"

#include <array>

#include "codegen/base/refuse.hpp"

namespace tilejit::model {
namespace {

constexpr std::array kFamilies = {
    Family{"LlamaForCausalLM", "llama", Attention::llama, FeedForward::llama},
    Family{"MistralForCausalLM", "mistral", Attention::mistral, FeedForward::dense},
    Family{"MixtralForCausalLM", "mixtral", Attention::mistral, FeedForward::mixtral},
    Family{"Qwen2ForCausalLM", "qwen2", Attention::qwen2, FeedForward::dense},
    Family{"Qwen3ForCausalLM", "qwen3", Attention::qwen3, FeedForward::dense},
    Family{"Qwen3MoeForCausalLM", "qwen3_moe", Attention::qwen3, FeedForward::qwen3_moe},
    Family{"Qwen3VLForConditionalGeneration", "qwen3_vl", Attention::qwen3, FeedForward::dense,
           true, "model.language_model.layers"},
    Family{"Qwen3VLMoeForConditionalGeneration", "qwen3_vl_moe", Attention::qwen3,
           FeedForward::qwen3_moe, true, "model.language_model.layers"},
    Family{"DeepseekV3ForCausalLM", "deepseek_v3", Attention::latent, FeedForward::deepseek},
    Family{"KimiK25ForConditionalGeneration", "kimi_k25", Attention::latent, FeedForward::deepseek,
           true, "language_model.model.layers", "language_model.lm_head"},
    Family{.architecture = "GptOssForCausalLM",
           .model_type = "gpt_oss",
           .attention = Attention::qwen3,
           .feed_forward = FeedForward::gpt_oss,
           .dtype = DType::bf16},
    Family{"NemotronHForCausalLM", "nemotron_h", Attention::nemotron, FeedForward::nemotron, false,
           "backbone.layers"},
};

}  // namespace

Family family_of(const Config& root) {
  const std::vector<std::string> architectures = root.texts("architectures");
  if (architectures.size() > 1) root.reject("architectures", "a list of one");
  const bool is_by_type = architectures.empty();
  if (is_by_type && !root.has("model_type")) {
    refuse("config: architectures and model_type are missing; give a Hugging Face config.json");
  }
  const std::string name = is_by_type ? root.word("model_type") : architectures.front();
  std::string known;
  for (const Family& family : kFamilies) {
    const std::string_view candidate = is_by_type ? family.model_type : family.architecture;
    if (name == candidate) return family;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", candidate);
  }
  refuse("{} {} is not covered; list its problems in a manifest. Covered are {}",
         is_by_type ? "model_type" : "architecture", quote(name), known);
}

}  // namespace tilejit::model
