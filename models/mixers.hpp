#pragma once

#include <cstdint>
#include <vector>

#include "models/config.hpp"

namespace tilejit::model {

/// Each decoder block of Nemotron-H is just one of these.
enum class Mixer { mamba, attention, mlp, moe };

/// The mixer of each block. Refuses more than `most` blocks.
std::vector<Mixer> mixers_of(const Config& config, int64_t most);

}  // namespace tilejit::model
