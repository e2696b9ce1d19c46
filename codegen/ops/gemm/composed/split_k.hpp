#pragma once

// A narrow output has too few tiles for the SMs, each of which then works through all of K alone.
// Instead the parts of K can be a batch, whose f32 sums go to a workspace for a second launch to
// add.

#include "codegen/base/op.hpp"
#include "codegen/ops/gemm/problem/schema.hpp"
#include "codegen/ops/gemm/problem/variant.hpp"

namespace tilejit::gemm {

/// Whether the problem allows its K to be split, and is of a kind whose K ever is.
bool can_split(const Gemm& problem, const Variant& variant);

std::unique_ptr<Op> make_op_splitting_k(const Statement<Gemm>& statement);

}  // namespace tilejit::gemm
