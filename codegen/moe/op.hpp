#pragma once

#include <memory>

#include "codegen/op.hpp"
#include "tilejit/moe.hpp"

namespace tilejit {

/// `tokens` is what the problem is warmed, emitted or explained for. Calls may have others.
std::unique_ptr<Op> make_op(const Moe& problem, Range tokens = {});

namespace moe {

std::unique_ptr<Op> read(const Json& object);

/// The problem in such an object.
Moe problem_of(const Json& object);

}  // namespace moe
}  // namespace tilejit
