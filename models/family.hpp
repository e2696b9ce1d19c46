#pragma once

#include <optional>
#include <string_view>

#include "models/config.hpp"

namespace tilejit::model {

enum class Attention { llama, mistral, qwen2, qwen3, latent, nemotron };
enum class FeedForward { llama, dense, mixtral, qwen3_moe, deepseek, gpt_oss, nemotron };

struct Family {
  std::string_view architecture;
  std::string_view model_type;
  Attention attention;
  FeedForward feed_forward;
  bool has_text_config = false;
  std::string_view blocks = "model.layers";  ///< The full name of the list of decoder blocks.
  std::string_view head = "lm_head";
  std::optional<DType> dtype = std::nullopt;  ///< For a config that states none.
};

/// The architecture decides, since one `model_type` also serves classifiers and other heads.
Family family_of(const Config& root);

}  // namespace tilejit::model
