#pragma once

#include "models/rank.hpp"

namespace tilejit::model {

/// Adds the projections of attention, and of the Mamba blocks that take its place.
void add_attention(Rank& rank);

}  // namespace tilejit::model
