#pragma once

// Finds the rows of the format tables that the values of a config describe.

#include <string_view>

#include "codegen/base/format.hpp"
#include "models/config.hpp"

namespace tilejit::model {

const Format* fp8_weights(Scaling scaling);

/// FP8 weights in blocks, whose extents are under `key`.
const Format* fp8_block_weights(const Config& config, std::string_view key);

/// The packed format that holds the same values and scales as this one, which may be packed itself.
const Format* packed_like(const Format* weights);

/// The integers whose width is under `key`.
NumberType integers_in(const Config& config, std::string_view key);

/// The `group_size` of integers. One of -1 is the whole of K.
int group_size_in(const Config& config);

const Format* integer_weights(NumberType element, int group, bool has_zero_points);

const Format* mxfp4_weights();
const Format* nvfp4_weights();

}  // namespace tilejit::model
