#pragma once

// The members of `GemmArgs` under the names that calls give them.

#include <array>
#include <string_view>

#include <llvm/ADT/SmallVector.h>

#include "codegen/base/refuse.hpp"
#include "tilejit/gemm.hpp"

namespace tilejit::gemm {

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

inline OperandList operands_of(const GemmArgs& args) {
  if (args.scaling)
    refuse("gemm: the call states a scaling, but a plan has its problem's; leave it out");
  OperandList all;
  for (const auto& [name, member] : kTensorFields) {
    const Tensor& tensor = args.*member;
    if (tensor.rank() > 0 || tensor.data() != nullptr) all.emplace_back(name, tensor);
  }
  if (args.expected_rows) all.push_back({"expected_rows", *args.expected_rows});
  all.append(args.operands.begin(), args.operands.end());
  return all;
}

}  // namespace tilejit::gemm
