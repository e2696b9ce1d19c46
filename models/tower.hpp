#pragma once

#include "models/rank.hpp"

namespace tilejit::model {

/// Adds the layers of Qwen3-VL's vision tower, from its `vision_config`.
void add_qwen3_tower(Rank& rank, const Config& tower);

}  // namespace tilejit::model
