#include "codegen/ops/gemm/select/checked_op.hpp"

#include "codegen/ops/gemm/problem/checks.hpp"

namespace tilejit::gemm {
namespace {

void check_alignment(const OperandTable& table, const Call& call) {
  for (const OperandSpec& spec : table.specs) {
    if (spec.kind != OperandSpec::Kind::values || spec.is(Side::out)) continue;
    const Tensor& tensor = call.tensor(spec.name);
    if (is_empty(tensor) || matrices_of(tensor, spec.major.value_or(Major::row)).suits_tma())
      continue;
    refuse(
        "gemm: {} is {} at {}, but FP8 needs TMA: the address, pitch and batch stride must be "
        "multiples of 16 bytes; copy it to padded rows",
        spec.name, describe(tensor), tensor.data());
  }
}

}  // namespace

bool needs_aligned_inputs(const Variant& variant) {
  const Matrices odd = {.dtype = DType::u8, .lines = 2, .length = 1, .pitch = 1};
  return !most_tolerant_for(variant).can_read(odd);
}

CheckedOp::CheckedOp(const Statement<Gemm>& statement)
    : StatedOp(statement),
      variant_(variant_of(problem())),
      operands_(problem(), variant_),
      needs_aligned_inputs_(needs_aligned_inputs(variant_)) {
  const int64_t batch = example().batch;
  checked_range(sizes());
  check_extent("batch", batch);
  if (variant_.is_grouped() && batch != 1)
    refuse("gemm: batch is {}, but groups take no batch", batch);
  check_spans(operands_, batch, sizes().first);
}

int64_t CheckedOp::check(const Call& call) const {
  const int64_t m = check_call(operands_, call);
  if (needs_aligned_inputs_) check_alignment(operands_, call);
  call.check_workspace(workspace_bytes(call));
  return m;
}

}  // namespace tilejit::gemm
