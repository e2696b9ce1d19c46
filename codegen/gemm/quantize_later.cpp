#include "codegen/gemm/quantize_later.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "codegen/gemm/operands.hpp"
#include "codegen/kernel_sets.hpp"
#include "codegen/quantize/op.hpp"
#include "codegen/views.hpp"

namespace tilejit::gemm {
namespace {

constexpr int64_t kMostRowsToQuantizeLater = 128;

/// The same elements as a batch of matrices, whether or not it is one.
Tensor as_batch(const Tensor& tensor) {
  return {tensor.data(),
          tensor.dtype(),
          {extent_at(tensor, 2), extent_at(tensor, 1), extent_at(tensor, 0)},
          {stride_at(tensor, 2), stride_at(tensor, 1), stride_at(tensor, 0)}};
}

class QuantizingLater : public KernelSet {
 public:
  enum Part { fused, in_f32, quantize };

  QuantizingLater(KernelSets parts, Range m) : parts_(std::move(parts)), m_(m) {}

  int size() const override { return parts_.size(); }

  std::vector<int> needed_for(Range m) const override {
    std::vector<int> needed;
    const auto add = [&](Part part, Range rows) {
      llvm::append_range(needed, parts_.needed_for(part, rows));
    };
    if (m == kEverySize) m.last = kMaxExtent;
    if (m.last > kMostRowsToQuantizeLater)
      add(fused, {std::max(m.first, kMostRowsToQuantizeLater + 1), m.last});
    if (m.first <= kMostRowsToQuantizeLater || m.first > m.last) {
      add(in_f32, {m.first, std::min(m.last, kMostRowsToQuantizeLater)});
      if (!needed.empty()) add(quantize, {});
    }
    return needed;
  }

  KernelSource emit(int kernel) const override { return parts_.emit(kernel); }

  void bind(const Call& call, Launcher launch) const override {
    const int64_t bytes = bytes_to_quantize_later(call);
    if (bytes == 0) {
      parts_.bind(fused, call, launch);
      return;
    }
    const Tensor out = as_batch(call.tensor("out"));
    const Tensor sums(call.workspace(bytes), DType::f32, out.extents());
    OperandList operands = {{"out", sums}};
    for (const Operand& operand : call.operands) {
      if (call.find(operand.name) == &operand && operand.name != "out") operands.push_back(operand);
    }
    parts_.bind(in_f32, {call.op, {operands.data(), operands.size()}, call.options}, launch);
    parts_.bind(
        quantize,
        {call.op,
         Operands{{"in", sums}, {"out", out}, {"scales", as_batch(call.tensor("out_scales"))}},
         call.options},
        launch);
  }

  int explain(Json& report) const override {
    if (m_.last > kMostRowsToQuantizeLater) return parts_.explain(fused, report);
    const int kernel = parts_.explain(in_f32, report);
    report["then"] = emit(parts_.needed_for(quantize, {}).front()).name;
    return kernel;
  }

 private:
  KernelSets parts_;
  Range m_;
};

}  // namespace

Gemm with_f32_output(Gemm problem) {
  for (EpilogueOperand& operand : problem.operands) operand.dtype = dtype_of(operand, problem);
  problem.out_dtype = DType::f32;
  return problem;
}

int64_t bytes_to_quantize_later(const Call& call) {
  const Tensor& out = call.tensor("out");
  check_extents(call.op, "out", out);
  return extent_at(out, 1) > kMostRowsToQuantizeLater ? 0
                                                      : element_count(out) * size_of(DType::f32);
}

std::unique_ptr<KernelSet> quantizing_later(std::unique_ptr<KernelSet> fused,
                                            std::unique_ptr<KernelSet> in_f32, Range m,
                                            const Target& target) {
  KernelSets parts;
  parts.add(std::move(fused));
  parts.add(std::move(in_f32));
  parts.add(make_op(Quantize{DType::f32, Scaling::block})->kernels(target));
  return std::make_unique<QuantizingLater>(std::move(parts), m);
}

}  // namespace tilejit::gemm
