#pragma once

// A user's kernel as JSON; docs/kernels.md gives the form.

#include "codegen/json.hpp"
#include "tilejit/custom.hpp"

namespace tilejit::custom {

Custom read_statement(const Json& object);
Json write_statement(const Custom& kernel);

}  // namespace tilejit::custom
