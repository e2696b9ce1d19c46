#pragma once

#include <optional>
#include <span>
#include <string>

#include "tilejit/quantize.hpp"

namespace tilejit::verify {

/// The scale of these values, by the formula in the manual.
float scale_of(std::span<const float> values, ScaleFormat format);

/// What is wrong with `out` and `scales`, or nothing if they have exactly that formula's bits. Of a
/// large tensor it reads rows at even steps.
std::optional<std::string> check_quantize(const Quantize& problem, const QuantizeArgs& args);

}  // namespace tilejit::verify
