#pragma once

// An open problem leaves its widths out, and stands for every size. It cannot be called. Its
// kernels are the cores of all the problems that it stands for.

#include <memory>

#include "codegen/base/op.hpp"

namespace tilejit {

bool is_open(const Json& problem);

/// For work that needs the sizes.
void refuse_if_open(const Json& problem);

/// The open problem that stands for a GEMM or a MoE layer. Any other problem stays as it is.
Json without_sizes(Json problem);

/// `read` reads problems of the same op that do have sizes.
std::unique_ptr<Op> open_op_of(const Json& problem, std::unique_ptr<Op> (*read)(const Json&));

}  // namespace tilejit
