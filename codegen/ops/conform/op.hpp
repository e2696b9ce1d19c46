#pragma once

// Tensors as frameworks and checkpoints hold them are not always what the fastest kernels can read.
// This wraps an op so that one launch in front of its own copies such operands into the workspace.
// A call with no such operand goes straight through.

#include <memory>
#include <vector>

#include "codegen/base/op.hpp"
#include "codegen/ops/conform/copies.hpp"

namespace tilejit::conform {

/// There may be up to `kMostConformed` needs. `sm_budget` is the problem's own, or zero.
std::unique_ptr<Op> conforming(std::unique_ptr<Op> op, std::vector<Need> needs, int sm_budget = 0);

}  // namespace tilejit::conform
