#pragma once

#include <vector>

#include "tilejit/norm.hpp"
#include "verify/host_copy.hpp"

namespace tilejit::verify {

/// A row after its norm and its weight, before any bias.
std::vector<double> normalised(std::vector<double> row, Norm::Kind kind, const HostCopy& weight,
                               double epsilon);

}  // namespace tilejit::verify
