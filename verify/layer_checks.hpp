#pragma once

// References for the ops between a layer's GEMMs, in float64 on the host. Each makes the call, and
// then says what is wrong with its outputs. Of a large call it reads rows at even steps.

#include <functional>
#include <optional>
#include <string>

#include "tilejit/runtime.hpp"

namespace tilejit::verify {

using MakeCall = std::function<void()>;

std::optional<std::string> check_norm(const Norm& problem, const NormArgs& args,
                                      const MakeCall& call);

/// It also checks that no other slot of the cache has changed.
std::optional<std::string> check_rope(const Rope& problem, const RopeArgs& args,
                                      const MakeCall& call);

std::optional<std::string> check_attention(const Attention& problem, const AttentionArgs& args,
                                           const MakeCall& call);

std::optional<std::string> check_route(const Route& problem, const RouteArgs& args,
                                       const MakeCall& call);

}  // namespace tilejit::verify
