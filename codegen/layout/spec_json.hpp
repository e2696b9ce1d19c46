#pragma once

// Specs as users write them in JSON; docs/layouts.md gives the forms.

#include "codegen/base/json.hpp"
#include "tilejit/distribution.hpp"
#include "tilejit/shared_tile.hpp"
#include "tilejit/tensor_map.hpp"

namespace tilejit {

/// An encoding, or a ready-made distribution. `threads` is the default for a coalesced one.
Distribution read_distribution(const Json& spec, int threads = 128);
Json to_json(const Distribution& distribution);

/// The arguments of the driver, at an address `address_offset` bytes past an aligned one.
TensorMapSpec read_tensor_map(const Json& spec);

}  // namespace tilejit
