#pragma once

#include "models/config.hpp"
#include "models/layers.hpp"

namespace tilejit::model {

struct Quantisation {
  const Format* weights = nullptr;  ///< Null for plain weights.
  bool has_tensor_inputs = false;
};

// Both functions take the language model's section of a config (`text`) and the whole config
// (`root`), which for most families are the same object. If both have a key, `text` wins.

/// bf16 or f16.
DType read_dtype(const Config& text, const Config& root);

/// The format of every layer but the head and the routers.
Quantisation read_quantisation(const Config& text, const Config& root);

}  // namespace tilejit::model
