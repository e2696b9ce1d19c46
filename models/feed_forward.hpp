#pragma once

#include "models/rank.hpp"

namespace tilejit::model {

/// Adds the dense MLPs, the routers, and the routed and shared experts.
void add_feed_forward(Rank& rank);

}  // namespace tilejit::model
