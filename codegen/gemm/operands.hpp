#pragma once

#include <cstdint>

#include <llvm/ADT/SmallVector.h>

#include "codegen/gemm/variant.hpp"
#include "codegen/op.hpp"

namespace tilejit::gemm {

/// A batch of matrices as the kernels see it: `lines` contiguous runs of `length` elements.
struct Matrices {
  void* data = nullptr;
  DType dtype = DType::bf16;
  int64_t batch = 1;
  int64_t lines = 0;
  int64_t length = 0;
  int64_t pitch = 0;
  int64_t batch_stride = 0;  ///< Zero if one matrix serves the whole batch.

  bool empty() const { return batch == 0 || lines == 0 || length == 0; }
  bool suits_tma() const;
};

struct CallMatrices {
  Matrices a;
  Matrices b;
  Matrices b_up;  ///< `b` again, unless the epilogue is gated.
  Matrices out;

  bool inputs_suit_tma() const { return a.suits_tma() && b.suits_tma() && b_up.suits_tma(); }
};

struct TensorField {
  std::string_view name;
  Tensor GemmArgs::* member;
};

inline constexpr std::array<TensorField, 11> kTensorFields = {
    {{"a", &GemmArgs::a},
     {"b", &GemmArgs::b},
     {"out", &GemmArgs::out},
     {"a_scales", &GemmArgs::a_scales},
     {"b_scales", &GemmArgs::b_scales},
     {"out_scales", &GemmArgs::out_scales},
     {"b_up", &GemmArgs::b_up},
     {"b_up_scales", &GemmArgs::b_up_scales},
     {"offsets", &GemmArgs::offsets},
     {"counts", &GemmArgs::counts},
     {"workspace", &GemmArgs::workspace}}};

/// Room for all that a call can have.
using OperandList = llvm::SmallVector<Operand, 20>;

OperandList operands_of(const GemmArgs& args);

/// The problem that these tensors pose. It leaves most checks to `check_call`.
Gemm infer_problem(const GemmArgs& args);

/// Refuses a call that does not suit the problem. Returns M, or 0 if `out` is empty.
int64_t check_call(const Gemm& problem, const Variant& variant, const Call& call);

/// The operands of a checked call.
CallMatrices matrices_of(const Variant& variant, const Call& call);

}  // namespace tilejit::gemm
