#pragma once

#include <memory>

#include "codegen/base/stated_op.hpp"
#include "codegen/ops/custom/statement.hpp"

namespace tilejit {

std::unique_ptr<Op> op_of(const Statement<Custom>& statement);

}  // namespace tilejit
