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
           Tower::qwen3, "model.language_model.layers"},
    Family{"Qwen3VLMoeForConditionalGeneration", "qwen3_vl_moe", Attention::qwen3,
           FeedForward::qwen3_moe, Tower::qwen3, "model.language_model.layers"},
    Family{"DeepseekV3ForCausalLM", "deepseek_v3", Attention::latent, FeedForward::deepseek},
    Family{"KimiK25ForConditionalGeneration", "kimi_k25", Attention::latent, FeedForward::deepseek,
           Tower::unknown, "language_model.model.layers", "language_model.lm_head"},
    Family{.architecture = "GptOssForCausalLM",
           .model_type = "gpt_oss",
           .attention = Attention::qwen3,
           .feed_forward = FeedForward::gpt_oss,
           .dtype = DType::bf16},
    Family{"NemotronHForCausalLM", "nemotron_h", Attention::nemotron, FeedForward::nemotron,
           Tower::none, "backbone.layers"},
};

}  // namespace

std::string name_of_model(const Config& root) {
  const std::vector<std::string> architectures = root.texts("architectures");
  if (architectures.size() > 1) root.reject("architectures", "a list of one");
  if (!architectures.empty()) return architectures.front();
  if (!root.has("model_type")) {
    refuse("config: architectures and model_type are missing; give a Hugging Face config.json");
  }
  return root.word("model_type");
}

std::optional<Family> family_of(const Config& root) {
  const std::string name = name_of_model(root);
  for (const Family& family : kFamilies) {
    if (name == family.architecture || name == family.model_type) return family;
  }
  return std::nullopt;
}

}  // namespace tilejit::model
