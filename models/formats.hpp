#pragma once

#include "models/config.hpp"
#include "models/layers.hpp"

namespace tilejit::model {

struct Quantisation {
  const Format* weights = nullptr;  ///< Null for plain weights.
  bool has_tensor_inputs = false;
};

// Both take the language model's part of a config and the whole, which for most families are the
// same. The part goes first where both have a say.

/// bf16 or f16.
DType read_dtype(const Config& text, const Config& root);

/// The format of every layer but the head and the routers.
Quantisation read_quantisation(const Config& text, const Config& root);

}  // namespace tilejit::model
