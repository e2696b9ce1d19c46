#pragma once

// A pipeline's constants.hpp, in which each constant is a line `double NAME = VALUE;`.

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilejit::fit {

/// The values, in their order.
std::vector<double> constants_in(std::string_view header);

/// The header with these values, to five significant digits, and all else as it was.
std::string with_constants(std::string_view header, std::span<const double> values);

}  // namespace tilejit::fit
