#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "models/config.hpp"

namespace tilejit::model {

/// What follows an MLP's first projection.
struct Activation {
  enum Kind {
    silu,
    gelu,
    gelu_tanh,
    relu,
    clamped_swiglu,  ///< gpt-oss's.
    squared_relu,
    clamp_then_silu,  ///< DeepSeek-V4's.
    silu_then_clamp,  ///< Step-3.5's.
  };

  Kind kind = silu;
  double limit = 0;  ///< Of a kind that clamps.

  /// If so, the projection's N is the gate's rows and up's together.
  bool is_gated() const { return kind != squared_relu; }

  /// Whether it is just a function of the gate, times up.
  bool is_usual() const { return kind <= relu; }

  friend bool operator==(const Activation&, const Activation&) = default;
};

/// By the name that configs have for it. `config` has its limit, if it takes one.
std::optional<Activation> activation_named(std::string_view name, const Config& config);

/// The activation of two expressions, each of which is a name or is in brackets.
std::string expression_of(Activation activation, std::string_view gate, std::string_view up);

}  // namespace tilejit::model
