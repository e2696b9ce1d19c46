#pragma once

// The layer as calls of other kernels, and the workspace that lies between them.

#include <cstdint>

#include "codegen/base/call.hpp"
#include "tilejit/gemm.hpp"
#include "tilejit/moe.hpp"
#include "tilejit/quantize.hpp"
#include "tilejit/sort.hpp"

namespace tilejit::moe {

/// A call with many slots takes one of the sorts. Every call then takes the others in turn, except
/// that only a layer with row scales has `quantize`.
enum class Step { sort_i32, sort_i64, gather, up, quantize, down, combine };

Sort sort_of(const Moe& problem, DType id_dtype);
Gemm up_of(const Moe& problem);  ///< It multiplies by any gate too, and applies the activation.
Quantize quantize_of(const Moe& problem);
Gemm down_of(const Moe& problem);

int64_t workspace_bytes(const Moe& problem, int64_t tokens);

/// Makes the call of each step, for a workspace at this address. It allocates nothing.
void for_each_step(const Moe& problem, const Call& call, uintptr_t workspace,
                   llvm::function_ref<void(Step, const Call&)> visit);

}  // namespace tilejit::moe
