#pragma once

#include <optional>
#include <string_view>

#include "models/config.hpp"
#include "models/scheme.hpp"

namespace tilejit::model {

// The next two functions take the language model's section of a config (`text`) and the whole
// config (`root`), which for most families are the same object. If both have a key, `text` wins.

/// bf16 or f16. `usual` is that of a family whose configs need not state it.
DType read_dtype(const Config& text, const Config& root, std::optional<DType> usual);

Scheme read_scheme(const Config& text, const Config& root);

/// From a `quantization_config`, or the whole of an `hf_quant_config.json`.
Scheme scheme_of(const Config& quantisation);

/// Gives FP8 layers packed weights and 16-bit inputs.
void make_weight_only(Scheme& scheme);

/// The packed format of a quantised module, from the JSON that `scheme_of` reads. The module's full
/// name matters only if the config has several formats, and may otherwise be empty.
Quantisation read_packed_format(std::string_view json, std::string_view module);

}  // namespace tilejit::model
