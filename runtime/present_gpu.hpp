#pragma once

#include <optional>

#include "runtime/driver.hpp"

namespace tilejit {

/// The GPU that a launch would go to, if there is one. Asking does not initialise the driver in
/// this process, whose forked children could then never use it.
std::optional<Card> present_gpu();

}  // namespace tilejit
