#include "models/activation.hpp"

#include <array>

#include <fmt/format.h>

namespace tilejit::model {

std::optional<Activation> activation_named(std::string_view name, const Config& config) {
  if (name == "silu" || name == "swish") return {{Activation::silu}};
  if (name == "gelu") return {{Activation::gelu}};
  if (name == "gelu_pytorch_tanh" || name == "gelu_new") return {{Activation::gelu_tanh}};
  if (name == "relu") return {{Activation::relu}};
  if (name == "relu2") return {{Activation::squared_relu}};
  if (name == "swigluoai")
    return {{Activation::clamped_swiglu, config.positive("swiglu_limit", 7)}};
  return std::nullopt;
}

std::string expression_of(Activation activation, std::string_view gate, std::string_view up) {
  const auto bare = [](std::string_view sum) {
    return sum.starts_with('(') ? sum.substr(1, sum.size() - 2) : sum;
  };
  if (activation.kind == Activation::squared_relu)
    return fmt::format("relu({0}) * relu({0})", bare(up));
  if (activation.kind == Activation::clamped_swiglu) {
    return fmt::format(
        "(clamp({1}, -{2}, {2}) + 1) * min({0}, {2}) * sigmoid(1.702 * min({0}, {2}))", bare(gate),
        bare(up), activation.limit);
  }
  constexpr std::array kFunctions = {"silu", "gelu", "gelu_tanh", "relu"};
  return fmt::format("{}({}) * {}", kFunctions.at(activation.kind), bare(gate), up);
}

}  // namespace tilejit::model
