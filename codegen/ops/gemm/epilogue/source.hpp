#pragma once

#include <optional>
#include <string>
#include <vector>

#include "codegen/ops/gemm/epilogue/formula.hpp"

namespace tilejit::gemm {

/// What a formula reads beside the sums.
struct FormulaInputs {
  std::vector<EpilogueOperand> operands;  ///< Each with its dtype stated.
  std::optional<Scaling> scaling;         ///< Set if the finished sums are still to be scaled.
};

/// The source of the struct `Formula`, which templates/gemm/tile_formula.cuh uses.
std::string source_of(const Formula& formula, const FormulaInputs& inputs);

}  // namespace tilejit::gemm
