#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "models/config.hpp"

namespace tilejit::model {

enum class Attention { llama, mistral, qwen2, qwen3, latent, nemotron };
enum class FeedForward { llama, dense, mixtral, qwen3_moe, deepseek, gpt_oss, nemotron };
enum class Tower { none, qwen3, unknown };

struct Family {
  std::string_view architecture;
  std::string_view model_type;
  Attention attention;
  FeedForward feed_forward;
  Tower tower = Tower::none;  ///< With one, the language model is under `text_config`.
  std::string_view blocks = "model.layers";  ///< The full name of the list of decoder blocks.
  std::string_view head = "lm_head";
  std::optional<DType> dtype = std::nullopt;  ///< For a config that states none.

  bool is_like_llama() const {
    return tower == Tower::none && attention != Attention::latent &&
           attention != Attention::nemotron && feed_forward != FeedForward::gpt_oss;
  }
};

/// The config's architecture, or else its `model_type`.
std::string name_of_model(const Config& root);

/// The architecture decides, since one `model_type` also serves classifiers and other heads.
std::optional<Family> family_of(const Config& root);

}  // namespace tilejit::model
