#pragma once

#include <memory>

#include "codegen/op.hpp"
#include "tilejit/fill.hpp"

namespace tilejit {

std::unique_ptr<Op> make_op(const Fill& problem, Range sizes = {});

namespace fill {

std::unique_ptr<Op> read(const Json& object);

}  // namespace fill
}  // namespace tilejit
