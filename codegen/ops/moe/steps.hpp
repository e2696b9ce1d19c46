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
/// that only a layer with row scales has `quantize`. A lone token may take the last two in place of
/// all before the combine.
enum class Step { sort_i32, sort_i64, gather, up, quantize, down, combine, lone_up, lone_down };

Sort sort_of(const Moe& problem, DType id_dtype);
Gemm up_of(const Moe& problem);  ///< It multiplies by any gate too, and applies the activation.
Quantize quantize_of(const Moe& problem);
Gemm down_of(const Moe& problem);

/// One token's slots need no order, since they all have the same row. They are an indexed batch.
Gemm for_lone_token(Gemm grouped);

/// Whether a token can be multiplied as it is, and need not be quantised first.
bool takes_lone_tokens(const Moe& problem);

/// Whether the call has one such token, in memory that every kernel can read.
bool has_lone_token(const Moe& problem, const Call& call);

int64_t workspace_bytes(const Moe& problem, int64_t tokens);

using StepVisitor = llvm::function_ref<void(Step, const Call&)>;

/// These make the call of each step, for a workspace at this address. They allocate nothing.
void for_each_sorted_step(const Moe& problem, const Call& call, uintptr_t workspace,
                          StepVisitor visit);
void for_each_lone_step(const Moe& problem, const Call& call, uintptr_t workspace,
                        StepVisitor visit);

}  // namespace tilejit::moe
