#include "codegen/ops/gemm/select/checked_op.hpp"

#include "codegen/ops/gemm/problem/checks.hpp"

namespace tilejit::gemm {

CheckedOp::CheckedOp(const Statement<Gemm>& statement)
    : StatedOp(statement), variant_(variant_of(problem())), operands_(problem(), variant_) {
  const int64_t batch = example().batch;
  checked_range(sizes());
  check_extent("batch", batch);
  if (variant_.is_grouped() && batch != 1)
    refuse("gemm: batch is {}, but groups take no batch", batch);
  check_spans(operands_, batch, sizes().first);
}

int64_t CheckedOp::check(const Call& call) const {
  const int64_t m = check_call(operands_, call);
  call.check_workspace(workspace_bytes(call));
  return m;
}

}  // namespace tilejit::gemm
