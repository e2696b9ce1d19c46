#pragma once

// The layers of a model, or of a part of one, whose sizes are not known.

#include <string_view>
#include <vector>

#include "models/config.hpp"
#include "models/scheme.hpp"

namespace tilejit::model {

/// The config and all those inside it, such as its `text_config` and `vision_config`.
std::vector<Config> sections_of(const Config& config);

/// Adds every kind of layer that these sections call for, in each of these formats and in 16 bits.
/// It also adds a note that says so, of which `subject` is the subject.
void add_open_layers(Model& model, const std::vector<Config>& sections, Quantisations formats,
                     std::string_view subject);

}  // namespace tilejit::model
