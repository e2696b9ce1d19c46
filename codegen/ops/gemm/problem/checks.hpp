#pragma once

#include "codegen/base/call.hpp"
#include "codegen/ops/gemm/problem/operands.hpp"

namespace tilejit::gemm {

/// Refuses a tensor that is neither a matrix nor a batch of them.
void check_rank(std::string_view name, const Tensor& tensor);

/// Refuses sizes at which the values of a matrix would pass the limit on a tensor's bytes.
void check_spans(const OperandTable& table, int64_t batch, int64_t m);

/// Refuses a call whose operands are not those of the table. Returns M, or 0 if `out` is empty.
int64_t check_call(const OperandTable& table, const Call& call);

}  // namespace tilejit::gemm
