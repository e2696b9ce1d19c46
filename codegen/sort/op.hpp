#pragma once

#include <memory>

#include "codegen/op.hpp"
#include "tilejit/sort.hpp"

namespace tilejit {

std::unique_ptr<Op> make_op(const Sort& problem, Range sizes = {});

namespace sort {

std::unique_ptr<Op> read(const Json& object);

}  // namespace sort
}  // namespace tilejit
