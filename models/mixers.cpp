#include "models/mixers.hpp"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

namespace tilejit::model {
namespace {

/// In the order of `Mixer`.
using MixerNames = std::array<std::string_view, 4>;
constexpr MixerNames kMixerWords = {"mamba", "attention", "mlp", "moe"};
constexpr MixerNames kMixerLetters = {"m", "*", "-", "e"};

}  // namespace

std::vector<Mixer> mixers_of(const Config& config, int64_t most) {
  const bool is_list = config.has("layers_block_type");
  const std::string_view key = is_list ? "layers_block_type" : "hybrid_override_pattern";
  const MixerNames& known = is_list ? kMixerWords : kMixerLetters;
  std::vector<std::string> words = config.texts("layers_block_type");
  // Newer releases of Transformers save the names that other families have for these.
  std::ranges::replace(words, "linear_attention", "mamba");
  std::ranges::replace(words, "full_attention", "attention");
  const std::string letters = is_list ? "" : config.word(key);
  const int64_t blocks = std::ssize(words) + std::ssize(letters);
  if (blocks < 1 || blocks > most) config.reject(key, fmt::format("of 1 to {} blocks", most));
  std::vector<Mixer> mixers;
  for (int64_t i = 0; i < blocks; ++i) {
    const auto* found = std::ranges::find(known, is_list ? words[i] : letters.substr(i, 1));
    if (found == known.end()) config.reject(key, fmt::format("made of {}", fmt::join(known, ", ")));
    mixers.push_back(static_cast<Mixer>(found - known.begin()));
  }
  return mixers;
}

}  // namespace tilejit::model
