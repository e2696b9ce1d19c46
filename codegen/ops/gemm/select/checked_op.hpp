#pragma once

#include "codegen/base/stated_op.hpp"
#include "codegen/ops/gemm/problem/operands.hpp"
#include "codegen/ops/gemm/problem/schema.hpp"

namespace tilejit::gemm {

/// What every GEMM op does alike: it checks its problem and its calls. A subclass supplies the
/// kernels.
class CheckedOp : public StatedOp<Gemm> {
 public:
  explicit CheckedOp(const Statement<Gemm>& statement);

  int64_t check(const Call& call) const final;

 protected:
  Range within_limits(Range m) const final { return checked_range(m); }

  const Variant& variant() const { return variant_; }

 private:
  Variant variant_;
  OperandTable operands_;
};

}  // namespace tilejit::gemm
