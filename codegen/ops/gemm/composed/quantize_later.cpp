#include "codegen/ops/gemm/composed/quantize_later.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "codegen/base/composed_kernels.hpp"
#include "codegen/base/views.hpp"
#include "codegen/ops/gemm/problem/args.hpp"
#include "codegen/ops/gemm/select/checked_op.hpp"
#include "codegen/ops/gemm/select/kernels.hpp"
#include "codegen/ops/quantize/op.hpp"

namespace tilejit::gemm {
namespace {

/// No kernel for packed weights writes FP8 itself.
int64_t most_rows_to_quantize_later(const Variant& variant) {
  return variant.b.is_packed() ? kMaxExtent : 128;
}

/// The same elements as a batch of matrices, whether or not it is one.
Tensor as_batch(const Tensor& tensor) {
  return {tensor.data(),
          tensor.dtype(),
          {extent_at(tensor, 2), extent_at(tensor, 1), extent_at(tensor, 0)},
          {stride_at(tensor, 2), stride_at(tensor, 1), stride_at(tensor, 0)}};
}

Gemm with_f32_output(Gemm problem) {
  for (EpilogueOperand& operand : problem.operands) operand.dtype = dtype_of(operand, problem);
  problem.out_dtype = DType::f32;
  problem.scale_fmt = ScaleFormat::f32;
  return problem;
}

/// That much also serves calls with fewer rows.
int64_t bytes_to_quantize_later(const Call& call, int64_t most_rows) {
  const Tensor& out = call.tensor("out");
  check_extents(call.op, "out", out);
  return extent_at(out, 2) * std::min(extent_at(out, 1), most_rows) * extent_at(out, 0) *
         size_of(DType::f32);
}

class QuantizingLater : public ComposedKernels {
 public:
  enum Part { in_f32, quantize, fused };

  QuantizingLater(const Statement<Gemm>& statement, const Variant& variant, const Target& target)
      : m_(statement.sizes),
        sm_budget_(statement.problem.sm_budget),
        most_rows_(most_rows_to_quantize_later(variant)) {
    add_part(selected_kernels({with_f32_output(statement.problem), m_, statement.example}, target));
    add_part(make_op(Quantize{DType::f32, variant.out.scaling(), statement.problem.scale_fmt})
                 ->kernels(target));
    quantizer_ = size() - 1;
    if (most_rows_ < kMaxExtent) add_part(selected_kernels(statement, target));
  }

  void bind(const Call& call, Launcher launch) const override {
    if (extent_at(call.tensor("out"), 1) > most_rows_) {
      bind_part(fused, call, launch);
      return;
    }
    const Tensor out = as_batch(call.tensor("out"));
    const Tensor sums(call.workspace(bytes_to_quantize_later(call, most_rows_)), DType::f32,
                      out.extents());
    OperandList operands = {{"out", sums}};
    for (const Operand& operand : call.operands) {
      if (call.find(operand.name) == &operand && operand.name != "out") operands.push_back(operand);
    }
    bind_part(in_f32, call.with({operands.data(), operands.size()}), launch);
    bind_part(quantize,
              call.within(sm_budget_)
                  .with(Operands{
                      {"in", sums}, {"out", out}, {"scales", as_batch(call.tensor("out_scales"))}}),
              launch);
  }

  int explain(Json& report) const override {
    if (m_.last > most_rows_) return explain_part(fused, report);
    const int kernel = explain_part(in_f32, report);
    report["then"] = emit(quantizer_).name;
    return kernel;
  }

 private:
  std::vector<Share> shares_of(Range m) const override {
    m = checked_range(m);
    std::vector<Share> shares;
    if (m.last > most_rows_) shares.push_back({fused, {std::max(m.first, most_rows_ + 1), m.last}});
    if (m.first <= most_rows_ && m.last > 0) {
      shares.push_back({in_f32, {m.first, std::min(m.last, most_rows_)}});
      shares.push_back({quantize, {}});
    }
    return shares;
  }

  Range m_;
  int sm_budget_;
  int64_t most_rows_;
  int quantizer_ = 0;
};

class QuantizingLaterOp : public CheckedOp {
 public:
  using CheckedOp::CheckedOp;

  int64_t workspace_bytes(const Call& call) const override {
    return bytes_to_quantize_later(call, most_rows_to_quantize_later(variant()));
  }

  std::unique_ptr<KernelSet> kernels(const Target& target) const override {
    return std::make_unique<QuantizingLater>(statement(), variant(), target);
  }
};

}  // namespace

std::unique_ptr<Op> make_op_quantizing_later(const Statement<Gemm>& statement) {
  return std::make_unique<QuantizingLaterOp>(statement);
}

}  // namespace tilejit::gemm
