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
  // One for each kind. They take the bare gate, the bare up, up as it is, and the limit.
  constexpr std::array kFormulas = {
      "silu({0}) * {2}",
      "gelu({0}) * {2}",
      "gelu_tanh({0}) * {2}",
      "relu({0}) * {2}",
      "(clamp({1}, -{3}, {3}) + 1) * min({0}, {3}) * sigmoid(1.702 * min({0}, {3}))",
      "relu({1}) * relu({1})",
      "silu(min({0}, {3})) * clamp({1}, -{3}, {3})",
      "min(silu({0}), {3}) * clamp({1}, -{3}, {3})",
  };
  return fmt::format(fmt::runtime(kFormulas.at(activation.kind)), bare(gate), bare(up), up,
                     activation.limit);
}

}  // namespace tilejit::model
