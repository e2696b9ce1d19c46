#pragma once

#include <cstdint>

#include "models/layers.hpp"
#include "tilejit/manifest.hpp"

namespace tilejit::model {

/// The distinct problems that serve these layers for 1 to `max_tokens` tokens, whether or not
/// an engine fuses their biases, gates and routing.
Manifest manifest_of(const Model& model, int64_t max_tokens);

}  // namespace tilejit::model
