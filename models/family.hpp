#pragma once

#include <string_view>

#include "models/config.hpp"

namespace tilejit::model {

enum class Attention { llama, mistral, qwen2, qwen3, latent };
enum class FeedForward { llama, dense, mixtral, qwen3_moe, deepseek };

struct Family {
  std::string_view architecture;
  std::string_view model_type;
  Attention attention;
  FeedForward feed_forward;
  bool has_text_config = false;
};

/// The architecture decides, since one `model_type` also serves classifiers and other heads.
Family family_of(const Config& root);

}  // namespace tilejit::model
