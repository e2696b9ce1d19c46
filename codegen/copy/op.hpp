#pragma once

#include <memory>

#include "codegen/op.hpp"
#include "tilejit/copy.hpp"

namespace tilejit {

std::unique_ptr<Op> make_op(const Copy& problem, Range sizes = {});

namespace copy {

std::unique_ptr<Op> read(const Json& object);

}  // namespace copy
}  // namespace tilejit
