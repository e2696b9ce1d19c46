#pragma once

#include "models/config.hpp"
#include "models/scheme.hpp"

namespace tilejit::model {

// Both functions take the language model's section of a config (`text`) and the whole config
// (`root`), which for most families are the same object. If both have a key, `text` wins.

/// bf16 or f16.
DType read_dtype(const Config& text, const Config& root);

Scheme read_scheme(const Config& text, const Config& root);

}  // namespace tilejit::model
