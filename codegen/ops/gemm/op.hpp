#pragma once

#include <memory>

#include "codegen/base/stated_op.hpp"
#include "codegen/ops/gemm/problem/args.hpp"
#include "codegen/ops/gemm/problem/schema.hpp"

namespace tilejit {

std::unique_ptr<Op> op_of(const Statement<Gemm>& statement);

using gemm::operands_of;

}  // namespace tilejit
