#pragma once

#include <memory>

#include "codegen/op.hpp"
#include "tilejit/custom.hpp"

namespace tilejit {

std::unique_ptr<Op> make_op(const Custom& problem, Range sizes = {});

namespace custom {

std::unique_ptr<Op> read(const Json& object);

}  // namespace custom
}  // namespace tilejit
