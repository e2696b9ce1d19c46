#include "codegen/ops/gemm/op.hpp"

#include "codegen/ops/gemm/composed/quantize_later.hpp"
#include "codegen/ops/gemm/composed/split_k.hpp"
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

}  // namespace

std::unique_ptr<Op> op_of(const Statement<Gemm>& statement) {
  const gemm::Variant variant = gemm::variant_of(statement.problem);
  if (gemm::can_split(statement.problem, variant)) return gemm::make_op_splitting_k(statement);
  if (gemm::can_quantize_later(variant)) return gemm::make_op_quantizing_later(statement);
  return std::make_unique<SingleLaunchOp>(statement);
}

}  // namespace tilejit
