#pragma once

// A narrow output has too few tiles for the SMs, each of which then works through all of K alone.
// Instead the parts of K can be a batch, whose f32 sums go to a workspace for a second launch to
// add.

#include "codegen/gemm/kernels.hpp"

namespace tilejit::gemm {

/// Whether the problem is of a kind that is ever split.
bool can_split(const Statement& statement);

/// It also serves calls with fewer rows.
int64_t bytes_to_split(const Call& call);

std::unique_ptr<KernelSet> splitting_k(const Statement& statement, const Target& target);

}  // namespace tilejit::gemm
