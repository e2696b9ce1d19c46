#include "codegen/ops/gemm/op.hpp"

#include "codegen/ops/conform/op.hpp"
#include "codegen/ops/gemm/composed/quantize_later.hpp"
#include "codegen/ops/gemm/composed/split_k.hpp"
#include "codegen/ops/gemm/select/catalog.hpp"
#include "codegen/ops/gemm/select/checked_op.hpp"
#include "codegen/ops/gemm/select/kernels.hpp"

namespace tilejit {
namespace {

class SingleLaunchOp : public gemm::CheckedOp {
 public:
  using CheckedOp::CheckedOp;

  std::unique_ptr<KernelSet> kernels(const Target& target) const override {
    return gemm::selected_kernels(statement(), target);
  }
};

std::unique_ptr<Op> strict_op_of(const Statement<Gemm>& statement, const gemm::Variant& variant) {
  if (gemm::can_split(statement.problem, variant)) return gemm::make_op_splitting_k(statement);
  if (gemm::can_quantize_later(variant)) return gemm::make_op_quantizing_later(statement);
  return std::make_unique<SingleLaunchOp>(statement);
}

std::vector<conform::Need> needs_of(const Gemm& problem, const gemm::Variant& variant) {
  using enum gemm::OperandSpec::Kind;
  using Kind = conform::Need::Kind;
  std::vector<conform::Need> needs;
  const gemm::OperandTable table(problem, variant);
  for (const gemm::OperandSpec& spec : table.specs) {
    if (spec.is(gemm::Side::out)) continue;
    if (spec.kind == scales && spec.dtype == DType::f32) needs.push_back({spec.name, Kind::f32});
    if (spec.kind == routing) needs.push_back({spec.name, Kind::packed_i32});
    if (spec.kind != values) continue;
    const Kind aligned = spec.major == Major::row ? Kind::aligned_rows : Kind::aligned_columns;
    needs.push_back({spec.name, aligned, gemm::worth_of_copy(variant, !spec.is(gemm::Side::a))});
  }
  return needs;
}

}  // namespace

std::unique_ptr<Op> op_of(const Statement<Gemm>& statement) {
  const Gemm& problem = statement.problem;
  const gemm::Variant variant = gemm::variant_of(problem);
  return conform::conforming(strict_op_of(statement, variant), needs_of(problem, variant),
                             problem.sm_budget);
}

}  // namespace tilejit
