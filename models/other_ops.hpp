#pragma once

#include <vector>

#include "models/layers.hpp"

namespace tilejit::model {

/// The model's norms, rotary embedding, attention and routing. They do not depend on its sizes, but
/// for that of a head.
std::vector<Problem> other_problems_of(const Model& model);

}  // namespace tilejit::model
